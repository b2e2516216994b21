"""How a request leaves the node: past which proxy, and trusting whom. Both follow curl, on every Python."""

import contextlib
import ipaddress
import os
import ssl
from urllib import parse

# Where distributions keep all that they trust.
BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/var/lib/ca-certificates/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)


def verify_as_curl(context: ssl.SSLContext) -> ssl.SSLContext:
    """Let any trusted certificate end a chain, even an intermediate, and ask for no key identifiers."""
    context.verify_flags = context.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def skips_proxy(server: str) -> bool:
    """Tell whether no_proxy covers `server`, which is a URL's host and port. No name is looked up."""
    listed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    host = (parse.urlsplit(f"//{server}").hostname or "").removesuffix(".")
    return listed == "*" or any(_covers(entry, host) for entry in listed.lower().replace(",", " ").split())


def _covers(entry: str, host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return f".{host}".endswith(f".{entry.strip('.')}")
    with contextlib.suppress(ValueError):
        return address in ipaddress.ip_network(entry, strict=False)
    return False
