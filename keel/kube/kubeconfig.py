"""Read kubeconfig files by kubectl's rules.

The Kubernetes client's loader has other rules. It drops `as`, and takes the last file's current context.

As in kubectl, `as`, `as-uid`, `as-groups` and `as-user-extra` impersonate, and an http:// server gets no credentials.
Unlike kubectl, a server with no scheme or with a login is refused, and a plugin with no terminal is ended after 30 s.
"""

import base64
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

import pydantic
from pydantic import Field, ValidationInfo

from keel.parsing import yaml_reader


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context or "", path)


_File = Annotated[Path, pydantic.AfterValidator(_beside_the_file)]
_Data = Annotated[bytes, pydantic.AfterValidator(base64.b64decode)]
_HeaderValue = Annotated[str, Field(pattern=r"^[^\x00-\x1f\x7f]*$")]


class _Section(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(
        alias_generator=lambda name: name.rstrip("_").replace("_", "-"), coerce_numbers_to_str=True, defer_build=True
    )
    exclusive: ClassVar[tuple[tuple[str, str], ...]] = ()

    @pydantic.model_validator(mode="before")
    @classmethod
    def _drop_empty_fields(cls, raw: Any) -> Any:
        if not isinstance(raw, dict):
            return raw
        given = {name: value for name, value in raw.items() if value not in (None, "", False) or type(value) is int}
        for one, other in cls.exclusive:
            if one in given and other in given:
                raise ValueError(f"has both {one} and {other}, so remove one")
        return given


class _Extension(_Section):
    name: str = ""
    extension: Any = None


class Cluster(_Section):
    exclusive = (
        ("certificate-authority", "certificate-authority-data"),
        ("certificate-authority", "insecure-skip-tls-verify"),
        ("certificate-authority-data", "insecure-skip-tls-verify"),
    )
    server: str = ""
    tls_server_name: str | None = None
    insecure_skip_tls_verify: bool = False
    certificate_authority: _File | None = None
    certificate_authority_data: _Data | None = None
    proxy_url: str | None = None
    disable_compression: bool = False
    extensions: list[_Extension] = []

    def read_authority(self) -> bytes | None:
        file = self.certificate_authority
        return file.read_bytes() if file else self.certificate_authority_data


class _Variable(_Section):
    name: str
    value: str = ""


class Exec(_Section):
    api_version: str = Field(alias="apiVersion")
    command: str
    args: list[str] = []
    env: list[_Variable] = []
    install_hint: str = Field("", alias="installHint")
    provide_cluster_info: bool = Field(False, alias="provideClusterInfo")
    interactive_mode: Literal["Never", "IfAvailable", "Always"] = Field("IfAvailable", alias="interactiveMode")

    @pydantic.field_validator("command")
    @classmethod
    def _locate(cls, command: str, info: ValidationInfo) -> str:
        return str(_beside_the_file(Path(command), info)) if os.sep in command else command


class AuthProvider(_Section):
    name: str
    config: dict[str, Any] = {}


class User(_Section):
    exclusive = (
        ("client-certificate", "client-certificate-data"),
        ("client-key", "client-key-data"),
        ("token", "username"),
        ("exec", "auth-provider"),
    )
    client_certificate: _File | None = None
    client_certificate_data: _Data | None = None
    client_key: _File | None = None
    client_key_data: _Data | None = None
    token: str = ""
    token_file: _File | None = Field(None, alias="tokenFile")
    username: str = ""
    password: str = ""
    as_: _HeaderValue = ""
    as_uid: _HeaderValue = ""
    as_groups: list[_HeaderValue] = []
    as_user_extra: dict[str, list[_HeaderValue]] = {}
    auth_provider: AuthProvider | None = None
    exec: Exec | None = None

    @pydantic.model_validator(mode="after")
    def _require_partners(self) -> Self:
        if (self.as_uid or self.as_groups or self.as_user_extra) and not self.as_:
            raise ValueError("has as-uid, as-groups or as-user-extra, so it needs as, the user to impersonate")
        if (self.client_certificate or self.client_certificate_data) and not (self.client_key or self.client_key_data):
            raise ValueError("has a client-certificate, so it needs a client-key")
        return self

    def read_key_pair(self) -> bytes | None:
        """Return the client's certificate and key, as one PEM text."""
        certificate = self.client_certificate.read_bytes() if self.client_certificate else self.client_certificate_data
        if certificate is None:
            return None
        return certificate + b"\n" + (self.client_key.read_bytes() if self.client_key else self.client_key_data or b"")


class _References(_Section):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


@dataclass(frozen=True)
class Context:
    name: str
    cluster: Cluster
    user: User
    namespace: str


_Model = TypeVar("_Model", bound=_Section)


def load(paths: str, name: str | None) -> Context:
    """Return the named context, or the current one. Of files joined as in $KUBECONFIG, the first to set a thing wins.

    Raises:
        ValueError: With a phrase that quotes no credential.
        OSError: A file cannot be read.
    """
    located = (Path(os.path.expanduser(each)).absolute() for each in paths.split(os.pathsep) if each)
    files = {path: _parse(path) for path in located if path.exists()}
    name = name or next(filter(None, (each.get("current-context") for each in files.values())), None)
    if not name:
        raise ValueError("it has no current-context, so choose one with --context or kubectl config use-context")
    references = _find(files, "context", str(name), _References)
    if references is None:
        raise ValueError(f"it has no context with the name {name}")
    cluster = _find(files, "cluster", references.cluster, Cluster)
    if cluster is None:
        raise ValueError(f"it has no cluster with the name {references.cluster}, which the context {name} uses")
    user = _find(files, "user", references.user, User) or User.model_validate({})
    return Context(str(name), cluster, user, references.namespace)


def _parse(path: Path) -> dict[str, Any]:
    try:
        content = yaml_reader.load(path.read_bytes(), yaml_reader.Kubeconfig, first_of_many=True) or {}
    except yaml_reader.YAMLError as error:  # Its message may quote a credential.
        raise ValueError(f"line {error.line} is not valid YAML" if error.line else "it is not YAML") from None
    if isinstance(content, dict):
        lists = [content.get(kind) or [] for kind in ("clusters", "contexts", "users")]
        if all(isinstance(entries, list) and all(isinstance(each, dict) for each in entries) for entries in lists):
            return content
    raise ValueError("it does not have the shape of a kubeconfig")


def _find(files: dict[Path, dict[str, Any]], kind: str, name: str, model: type[_Model]) -> _Model | None:
    for path, content in files.items():
        found = [each for each in content.get(f"{kind}s") or () if str(each.get("name")) == name]
        if len(found) > 1:
            raise ValueError(f"it has more than one {kind} with the name {name}")
        if found:
            try:
                return model.model_validate(found[0].get(kind) or {}, context=path.parent)
            except pydantic.ValidationError as error:
                fault = error.errors()[0]
                field, said = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
                raise ValueError(f"the {kind} {name} " + (f"has a bad {field} ({said})" if field else said)) from None
    return None
