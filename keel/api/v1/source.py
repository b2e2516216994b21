"""spec.source: where the bundle with a config's role is, and its digest."""

import re
from typing import Annotated, Final, Self

from pydantic import ConfigDict, Field, model_validator

from keel.api.v1.references import LocalReference
from keel.api.validation import cel, model
from keel.api.validation.model import Model
from keel.errors import InputError

CONFIG_MAP_KEY: Final = "bundle.tar.gz"
MOST_IN_A_CONFIG_MAP: Final = (1 << 20) - len(CONFIG_MAP_KEY)
_LONGEST = 2048

# Python and CEL read these patterns alike.
_LABEL = "[A-Za-z0-9]([A-Za-z0-9-]*[A-Za-z0-9])?"
_PORT = ":[0-9]{1,5}"
_IPV6 = r"\[[0-9A-Fa-f:.]+\]"
_REGISTRY = rf"(({_LABEL}(\.{_LABEL})+|localhost|{_IPV6})({_PORT})?|{_LABEL}{_PORT})"
REPOSITORY: Final = rf"{_REGISTRY}(/[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*)+"
TAG: Final = "[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}"
_SHA256 = "[0-9a-f]{64}"


def _matching(pattern: str, fault: str, longest: int = _LONGEST) -> tuple[object, ...]:
    def check(text: str) -> None:
        if len(text) > longest or not re.fullmatch(pattern, text):
            raise InputError(reason="InvalidSource", message=f"{fault}.")

    return model.checked_by(check), cel.Rule(f"self == '' || self.matches(r'^{pattern}$')", fault, longest)


_OCI = _matching(
    f"{REPOSITORY}(:{TAG})?@sha256:{_SHA256}",
    "must name a registry, a repository and a digest, as in registry.example.com/roles@sha256:HEX. "
    "Paste what keel bundle push prints",
)
_URL = _matching(
    rf"https?://([A-Za-z0-9_.-]+|{_IPV6})({_PORT})?([/?][!-~]*)?",
    "must be an http or https URL with no spaces and no login. For a login, add a package redirect with secretRef",
)
_DIGEST = _matching(_SHA256, "must be 64 lower-case hexadecimal digits. Paste what keel bundle build prints", 64)


def _is_set(name: str) -> str:
    return f"(has(self.{name}) && self.{name} != '')"


_ONE_PLACE = cel.Rule(
    f"({_is_set('oci')} ? 1 : 0) + ({_is_set('url')} ? 1 : 0) + (has(self.configMapRef) ? 1 : 0) == 1",
    "needs exactly one of oci, url and configMapRef",
)
_ONE_DIGEST = cel.Rule(
    f"{_is_set('oci')} != {_is_set('sha256')}",
    "needs sha256 with url or configMapRef, and takes none with oci, which has its own digest",
)
_SECRET_IS_FOR_OCI = cel.Rule(
    f"!has(self.secretRef) || {_is_set('oci')}",
    "takes secretRef only with oci. For a login to a URL, add a package redirect with secretRef",
)


class Source(Model):
    """A bundle of Ansible roles, pinned by its digest."""

    model_config = ConfigDict(
        json_schema_extra={
            "x-kubernetes-validations": [each.to_json() for each in (_ONE_PLACE, _ONE_DIGEST, _SECRET_IS_FOR_OCI)]
        }
    )

    oci: Annotated[str, _OCI[0], _OCI[1]] | None = Field(
        default=None, description="REGISTRY/REPOSITORY@sha256:HEX, as `keel bundle push` prints it."
    )
    secret_ref: LocalReference | None = Field(
        default=None, description="For oci: a Secret with `.dockerconfigjson`, and perhaps the registry's `ca.crt`."
    )
    url: Annotated[str, _URL[0], _URL[1]] | None = Field(default=None, description="An http or https URL.")
    config_map_ref: LocalReference | None = Field(
        default=None, description=f"A ConfigMap that has the bundle under `{CONFIG_MAP_KEY}`."
    )
    sha256: Annotated[str, _DIGEST[0], _DIGEST[1]] | None = Field(
        default=None, description="For url and configMapRef: the file's SHA-256, as `keel bundle build` prints it."
    )

    @model_validator(mode="after")
    def _is_one_pinned_place(self) -> Self:
        for rule, holds in (
            (_ONE_PLACE, sum(each is not None for each in (self.oci, self.url, self.config_map_ref)) == 1),
            (_ONE_DIGEST, (self.oci is None) != (self.sha256 is None)),
            (_SECRET_IS_FOR_OCI, self.secret_ref is None or self.oci is not None),
        ):
            if not holds:
                raise model.RefusalError(InputError(reason="InvalidSource", message=f"{rule.message}."))
        return self

    @property
    def digest(self) -> str:
        """The SHA-256 that pins the bundle, in hexadecimal: the manifest's for oci, and else the file's."""
        return self.sha256 or (self.oci or "").rpartition(":")[2]
