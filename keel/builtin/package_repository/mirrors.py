"""A redirect's credentials and settings, in each package manager's own terms.

They go in files of mode 0600: the repository's own for dnf, yum, zypper and pacman, and else those named
keel-NAME.redirect* in the role's footprint. A file: URL ignores them, and timeouts are rounded up to seconds.

After an HTTP redirect, apt and libcurl send the login only to the same scheme, host and port, though libcurl before
7.83 compared only the host. libcurl shows a client certificate to any server that asks. So would apt on the host's
other ports, so it follows no redirect when it has one.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib import parse

from keel.api.access import Access
from keel.errors import KeelError

_SETTINGS = {
    "username": "secretRef",
    "bearer_token": "secretRef with a bearerToken",
    "ca": "certSecretRef with a ca.crt",
    "client_pem": "certSecretRef with a client certificate",
    "proxy": "proxySecretRef",
    "timeout": "timeout",
    "insecure": "insecure",
}
_ADVICE = {
    "bearer_token": "Give the token as the password of a username",
    "ca": "Trust the CA with the type ca_certificate, and take it out of the Secret",
}
# What `of` adds to a repository's own file.
_ADDED = re.compile(
    r"(?m)^(username|password|proxy\w*|ssl\w+|timeout)=.*\n|(?<=://)[^/\s]*@|[?&](credentials|proxy\w*|ssl_\w+|timeout)=[^&\s]*"
)
_SECRET_LINE = re.compile(r"(?m)^([-+ ](?:username|password|proxy\w*)=).*")


@dataclass(frozen=True)
class Paths:
    """The files that a redirect may add. The role's footprint has each of them."""

    ca: str
    client: str
    apt_login: str
    apt_settings: str
    zypper_login: str


@dataclass(frozen=True, repr=False)
class Mirror:
    url: str
    lines: list[str] = field(default_factory=list)  # For the repository's own file.
    files: dict[str, str] = field(default_factory=dict)


def paths_of(name: str) -> Paths:
    stem = f"keel-{name}.redirect"
    return Paths(
        f"/etc/ssl/{stem}-ca.pem",
        f"/etc/ssl/{stem}-client.pem",
        f"/etc/apt/auth.conf.d/{stem}.conf",
        f"/etc/apt/apt.conf.d/{stem}.conf",
        f"/etc/zypp/credentials.d/{stem}",
    )


def of(manager: str, name: str, url: str, access: Access) -> Mirror:
    """Return the redirect in the manager's terms, or raise KeelError if it cannot keep that to one repository."""
    if url.startswith("file:"):  # No server is contacted.
        return Mirror(url)
    build, supported = _MANAGERS[manager]
    for setting, words in _SETTINGS.items():
        if getattr(access, setting) and setting not in supported.split():
            advice = _ADVICE.get(setting, "Give this repository a redirect without it")
            raise _unsupported(f"{manager} cannot take a redirect's {words} for one repository. {advice}.")
    at = paths_of(name)
    mirror = build(url, access, at)
    return Mirror(mirror.url, mirror.lines, _given({at.ca: access.ca, at.client: access.client_pem, **mirror.files}))


def without_settings(text: str) -> str:
    return _ADDED.sub("", text)


def hidden_in_diff(diff: str) -> str:
    return _SECRET_LINE.sub(r"\1(hidden)", diff)


def hidden_in_output(output: str, access: Access) -> str:
    proxy = parse.urlsplit(access.proxy)
    secrets = access.password, access.proxy_password, access.username, access.proxy_username, proxy.netloc
    for secret in sorted(filter(None, (*secrets, proxy.hostname)), key=len, reverse=True):
        output = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "(hidden)", output)
    return output


def apt_host(url: str) -> str:
    return parse.urlsplit(url).hostname or ""


def _apt(url: str, access: Access, at: Paths) -> Mirror:
    parts, host = parse.urlsplit(url), apt_host(url)
    if " " in access.username + access.password:
        raise _unsupported("apt cannot read a username or password with a space. Change the redirect's Secret.")
    # apt compares this prefix with the URL in which it has filled in its variable.
    prefix = f"{parts.path.rstrip('/')}/".partition("$(ARCH)")[0]
    login = f"machine {parts.scheme}://{parts.netloc}{prefix} login {access.username} password "
    own = {
        "CaInfo": access.ca and at.ca,
        **dict.fromkeys(("SslCert", "SslKey"), access.client_pem and at.client),
        # apt would show the certificate on every port of the host.
        "AllowRedirect": access.client_pem and "false",
        **dict.fromkeys(("Verify-Peer", "Verify-Host"), "false" if access.insecure else ""),
        "Timeout": _seconds(access),
    }
    settings = {f"{parts.scheme}::{host}::{name}": value for name, value in own.items()}
    settings[f"{parts.scheme}::Proxy::{host}"] = _with_login(access.proxy, access.proxy_username, access.proxy_password)
    text = "".join(f'Acquire::{name} "{value}";\n' for name, value in _given(settings).items())
    if text and ":" in host:
        raise _unsupported("apt has no settings for a server that is named by an IPv6 address. Use its name.")
    return Mirror(url, files={at.apt_login: access.username and f"{login}{access.password}\n", at.apt_settings: text})


def _dnf(url: str, access: Access, at: Paths) -> Mirror:
    settings = {
        "username": access.username,
        "password": access.password,
        "sslcacert": access.ca and at.ca,
        **dict.fromkeys(("sslclientcert", "sslclientkey"), access.client_pem and at.client),
        "sslverify": "0" if access.insecure else "",
        "proxy": access.proxy,
        "proxy_username": access.proxy_username,
        "proxy_password": access.proxy_password,
        "timeout": _seconds(access),
    }
    return Mirror(url, [f"{name}={value}" for name, value in _given(settings).items()])


def _zypper(url: str, access: Access, at: Paths) -> Mirror:
    if "%" in access.proxy_username + access.proxy_password:
        raise _unsupported("zypper takes a % in a proxy's login for an escape. Change the redirect's Secret.")
    proxy, _, port = access.proxy.rpartition(":")
    settings = {
        "credentials": access.username and at.zypper_login.rpartition("/")[2],
        "ssl_clientcert": access.client_pem and at.client,  # It would send ssl_clientkey on to the server.
        "ssl_verify": "no" if access.insecure else "",
        "proxy": proxy.removeprefix("http://"),
        "proxyport": port,
        "proxyuser": access.proxy_username,
        "proxypass": access.proxy_password,
        "timeout": _seconds(access),
    }
    query = parse.urlencode(_given(settings), quote_via=parse.quote)
    login = access.username and f"username={access.username}\npassword={access.password}\n"
    return Mirror(f"{url}{'&' if '?' in url else '?'}{query}" if query else url, files={at.zypper_login: login})


def _in_the_url(url: str, access: Access, _: Paths) -> Mirror:
    return Mirror(_with_login(url, access.username, access.password))


_MANAGERS: dict[str, tuple[Callable[[str, Access, Paths], Mirror], str]] = {
    "apt": (_apt, "username ca client_pem proxy timeout insecure"),
    **dict.fromkeys(("dnf", "yum", "tdnf"), (_dnf, "username ca client_pem proxy timeout insecure")),
    "zypper": (_zypper, "username client_pem proxy timeout insecure"),
    "pacman": (_in_the_url, "username"),
    "apk": (_in_the_url, ""),  # Some versions send a login on to any host that an HTTP redirect names.
}


def _with_login(url: str, username: str, password: str) -> str:
    login = f"{parse.quote(username, safe='')}:{parse.quote(password, safe='')}@" if username else ""
    return url.replace("://", f"://{login}", 1)


def _seconds(access: Access) -> str:
    return str(math.ceil(access.timeout)) if access.timeout else ""


def _given(settings: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in settings.items() if value}


def _unsupported(message: str) -> KeelError:
    return KeelError(reason="RedirectUnsupported", message=message)
