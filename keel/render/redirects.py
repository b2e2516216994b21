"""What the first matching package redirect makes of a config's rendered params."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from keel.api.access import Access
from keel.api.effective.config import REDIRECTED_PARAM
from keel.api.v1 import defaults
from keel.api.v1.defaults import ClusterDefaults, PackageRedirect
from keel.api.v1.references import LocalReference
from keel.api.v1.revision import InputVersion
from keel.api.validation import duration
from keel.errors import InputError
from keel.registry.types import ConfigType

KEY_PARAM = "key"
_FIELD = ("spec", "params", REDIRECTED_PARAM)
_PROXY = re.compile(r"(https?)://(?:[^/]*@)?([\w.-]+|\[[\da-fA-F:.]+\])(?::(\d{1,5}))?/?", re.ASCII)
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")


@dataclass(frozen=True)
class Redirected:
    title: str
    params: Mapping[str, str | None]
    """Those that it replaces. None takes one away."""
    access: Access


def follow(
    params: Mapping[str, object],
    config_type: ConfigType | None,
    used: ClusterDefaults,
    inputs: Sequence[InputVersion],
    *,
    drop_key: bool,
) -> Redirected | None:
    """Apply the first matching redirect, if there is one. No error quotes the URL or a Secret's value."""
    url = str(params.get(REDIRECTED_PARAM, ""))
    if (redirect := next((each for each in used.package_redirects if each.matches(url)), None)) is None:
        return None
    title = f"the KeelConfigs' redirect of {defaults.without_login(redirect.old_prefix)}"
    found = {each.name: each.data for each in inputs if each.kind == "Secret" and each.uid}

    def secret(reference: LocalReference) -> _Secret:
        name = used.secret_name(reference.name)
        if name not in found:
            message = f"There is no Secret {name}, which {title} names. Create it."
            raise InputError(reason="SourceNotFound", message=message, field=_FIELD)
        return _Secret(f"The Secret {name}, which {title} names,", found[name])

    replaced: dict[str, str | None] = {REDIRECTED_PARAM: _rewrite(redirect, url, title)}
    fields: dict[str, str] = {}
    if params.get("state") != "absent":  # A removal asks no server, and may come after the Secrets have gone.
        fields |= _login(secret(redirect.secret_ref)) if redirect.secret_ref else {}
        fields |= _certificates(secret(redirect.cert_secret_ref)) if redirect.cert_secret_ref else {}
        fields |= _proxy(secret(redirect.proxy_secret_ref)) if redirect.proxy_secret_ref else {}
    if config_type and config_type.find_param(KEY_PARAM) and (redirect.verify or drop_key):
        replaced[KEY_PARAM] = _signing_key(redirect, title)
        if redirect.verify and redirect.verify.secret_ref:
            fields["signing_key"] = secret(redirect.verify.secret_ref).pem(KEY_PARAM, "PUBLIC KEY")
    seconds = duration.parse_positive(redirect.timeout).total_seconds() if redirect.timeout else 0
    return Redirected(title, replaced, Access(**fields, timeout=seconds, insecure=redirect.insecure))


def _rewrite(redirect: PackageRedirect, url: str, title: str) -> str:
    rewritten = redirect.rewrite(url)
    if redirect.new_prefix and not defaults.begins_with(rewritten, redirect.new_prefix):
        message = (
            f"With {title}, the URL's path would run into the mirror's name. End both prefixes with /, or neither."
        )
        raise InputError(reason="InvalidRedirect", message=message, field=_FIELD)
    return defaults.without_login(rewritten) if redirect.secret_ref else rewritten


def _signing_key(redirect: PackageRedirect, title: str) -> str | None:
    key = redirect.verify.key if redirect.verify else None
    if key is not None and not key.strip():  # It would drop the key without the flag.
        message = f"verify.key is empty in {title}. Give the mirror's public key, or remove verify."
        raise InputError(reason="InvalidRedirect", message=message, field=_FIELD)
    return key


@dataclass(frozen=True, repr=False)
class _Secret:
    subject: str
    data: Mapping[str, bytes]

    def text(self, key: str) -> str:
        if not self.data.get(key, b"").strip():
            raise self.lacks(key)
        try:
            return self.data[key].decode()
        except UnicodeDecodeError:
            raise self.invalid(f"has a {key} that is not UTF-8 text. Store it as text") from None

    def line(self, key: str) -> str:
        """Return a one-line value, without the line break that ends a file."""
        if _CONTROL.search(text := self.text(key).rstrip("\r\n")):
            raise self.invalid(f"has a line break or a control character in {key}. Take it out")
        return text

    def pem(self, key: str, kind: str) -> str:
        text = self.text(key)
        if not (text.isascii() or kind == "PUBLIC KEY"):  # Bundles have comments in any language.
            text = text.encode("ascii", "ignore").decode()
        if not re.search(f"-----BEGIN [A-Z ]*{kind}", text):
            raise self.invalid(f"has no {kind.lower()} under {key}. Give the text from BEGIN to END")
        return f"{text.strip()}\n"

    def lacks(self, what: str) -> InputError:
        return InputError(reason="KeyNotFound", message=f"{self.subject} has no {what}. Add it.", field=_FIELD)

    def invalid(self, fault: str) -> InputError:
        return InputError(reason="InvalidRedirect", message=f"{self.subject} {fault}.", field=_FIELD)


def _login(secret: _Secret) -> dict[str, str]:
    has_pair = not secret.data.keys().isdisjoint(("username", "password"))
    if "bearerToken" not in secret.data:
        if not has_pair:
            raise secret.lacks("username and password, and no bearerToken")
        return _pair(secret)
    if has_pair:
        raise secret.invalid("has both a bearerToken and a username or password. Keep one kind")
    if not re.fullmatch("[!-~]+", token := secret.line("bearerToken")):
        raise secret.invalid("has a space or a letter outside ASCII in bearerToken. Give the token alone")
    return {"bearer_token": token}


def _pair(secret: _Secret, prefix: str = "") -> dict[str, str]:
    if ":" in (username := secret.line("username")):
        raise secret.invalid("has a colon in username, which HTTP cannot send. Use another account")
    return {f"{prefix}username": username, f"{prefix}password": secret.line("password")}


def _certificates(secret: _Secret) -> dict[str, str]:
    # A kubernetes.io/tls Secret must have both keys, even if they are empty.
    fields = {"ca": secret.pem("ca.crt", "CERTIFICATE")} if secret.data.get("ca.crt") else {}
    if secret.data.get("tls.crt") or secret.data.get("tls.key"):
        fields["client_pem"] = secret.pem("tls.crt", "CERTIFICATE") + secret.pem("tls.key", "PRIVATE KEY")
    if not fields:
        raise secret.lacks("ca.crt, and no tls.crt and tls.key")
    return fields


def _proxy(secret: _Secret) -> dict[str, str]:
    address = secret.line("address")
    if not (match := _PROXY.fullmatch(address)) or not 0 < int(match[3] or 1) < 1 << 16:
        raise secret.invalid("has an address that is no proxy's URL. Write it as in http://proxy.example.com:3128")
    fields = {"proxy": f"{match[1]}://{match[2]}:{match[3] or (443 if match[1] == 'https' else 80)}"}
    if not secret.data.keys().isdisjoint(("username", "password")):
        return fields | _pair(secret, "proxy_")
    if "@" in address:
        raise secret.invalid("has a login in its address. Move that to the keys username and password")
    return fields
