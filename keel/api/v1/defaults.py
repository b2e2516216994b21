"""The parts of a KeelConfig that can become part of a NodeConfig's effective spec."""

import re
from collections.abc import Iterator
from typing import Literal, Self

from pydantic import Field, model_validator

from keel.api.v1.references import Input, LocalReference
from keel.api.validation import model
from keel.api.validation.model import Model
from keel.api.validation.timespans import PositiveDuration

_MOST_RETRIES = 100
_ENDS_IN_A_HOST = re.compile(r"[a-z]+://[^/]*[A-Za-z0-9\]]")
_LOGIN = re.compile(r"^([a-z]+://)[^/?#]*@")


def without_login(url: str) -> str:
    return _LOGIN.sub(r"\1", url)


def begins_with(url: str, prefix: str) -> bool:
    """Match a prefix, but only a whole host: https://example.com.test must not get example.com's credentials."""
    whole_host = not _ENDS_IN_A_HOST.fullmatch(prefix) or url.removeprefix(prefix)[:1] in ("", "/", "?")
    return url.startswith(prefix) and whole_host


class Strategy(Model):
    """What follows a failed run."""

    retries: int | None = Field(
        default=None,
        ge=0,
        le=_MOST_RETRIES,
        strict=True,
        description="How often a failed run is tried again. Defaults to 0 with rollback, and to no limit without.",
    )
    rollback: bool = Field(
        default=False, strict=True, description="Whether the change is rolled back after the last try."
    )


class Verify(Model):
    """The key that a mirror's packages are signed with."""

    key: str | None = Field(default=None, description="An armored public key.")
    secret_ref: LocalReference | None = Field(default=None, description="A Secret that has one under `key`.")

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        model.require_one(self.key, self.secret_ref, "needs either a key or secretRef.")
        return self


class _Redirect(Model):
    old_prefix: str = Field(min_length=1, description="How a reference must begin.")
    new_prefix: str = Field(default="", description="What replaces that. If empty, the reference stays as it is.")

    def matches(self, reference: str) -> bool:
        return reference.startswith(self.old_prefix)

    def rewrite(self, reference: str) -> str:
        return self.new_prefix + reference.removeprefix(self.old_prefix) if self.new_prefix else reference


class PackageRedirect(_Redirect):
    """How the URLs of download, archive and package_repository are fetched. Secrets are in Keel's namespace."""

    secret_ref: LocalReference | None = Field(
        default=None, description="A Secret with `username` and `password`, or with `bearerToken`."
    )
    cert_secret_ref: LocalReference | None = Field(
        default=None, description="A Secret with `ca.crt`, or `tls.crt` and `tls.key`, or all three."
    )
    proxy_secret_ref: LocalReference | None = Field(
        default=None, description="A Secret with a proxy's `address`, and perhaps its `username` and `password`."
    )
    timeout: PositiveDuration | None = Field(default=None, description="How long the server may stay silent.")
    insecure: bool = Field(default=False, strict=True, description="Whether the server's certificate goes unchecked.")
    verify: Verify | None = Field(default=None, description="Replaces a repository's signing key.")

    def matches(self, reference: str) -> bool:
        return begins_with(without_login(reference), without_login(self.old_prefix))

    def rewrite(self, reference: str) -> str:
        """Replace the prefix. A user and password in the URL are for its own server, and stay behind."""
        rest = without_login(reference).removeprefix(without_login(self.old_prefix))
        return self.new_prefix + rest if self.new_prefix else reference

    @property
    def secrets(self) -> list[str]:
        named = self.secret_ref, self.cert_secret_ref, self.proxy_secret_ref, self.verify and self.verify.secret_ref
        return [each.name for each in named if each]


class ImageRedirect(_Redirect):
    """What the template helper imageRedirect makes of an image's reference."""

    image_pull_policy: Literal["Always", "IfNotPresent", "Never"] | None = Field(
        default=None, description="Templates see it as .PullPolicy."
    )
    image_pull_secrets: list[LocalReference] = Field(
        default=[], description="Templates see their names as .PullSecrets."
    )


class Context(Model):
    """A ConfigMap that is part of .Context."""

    name: str
    """namespace/name."""
    required: bool = False


class ClusterDefaults(Model):
    """What one NodeConfig uses of the KeelConfigs, beyond what its own fields can say. It is part of the revision."""

    strategy: Strategy | None = None
    strategy_is_default: bool = False
    """If so, a type that cannot be rolled back does without."""
    contexts: list[Context] = Field(default=[])
    """A later one overrides an earlier."""
    image_redirects: list[ImageRedirect] = Field(default=[])
    package_redirects: list[PackageRedirect] = Field(default=[])
    secrets_namespace: str = ""

    def secret_name(self, name: str) -> str:
        """Return the name of the input that a redirect's Secret is."""
        return f"{self.secrets_namespace}/{name}"

    @property
    def inputs(self) -> Iterator[Input]:
        yield from (Input("ConfigMap", each.name, has_values=True) for each in self.contexts)
        for redirect in self.package_redirects:
            yield from (Input("Secret", self.secret_name(name), has_values=True) for name in redirect.secrets)


NOTHING = ClusterDefaults()
