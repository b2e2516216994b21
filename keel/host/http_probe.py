"""One HTTP request from inside the host, made by Keel's own Python. As in a kubelet's probe, TLS is not verified."""

import base64
import contextlib
import ctypes
import encodings.idna  # noqa: F401 (a name lookup imports it, which is too late once inside the host)
import http.client
import ssl
import sys
import urllib.parse
from pathlib import Path

from keel.host import enter


def ask(root: Path) -> None:
    """In a child: read a URL from standard input, and exit with 0 if it answers with a status from 200 to 399."""
    url = urllib.parse.urlsplit(sys.stdin.read())
    assert url.hostname
    connection = http.client.HTTPConnection(url.hostname, url.port or http.client.HTTP_PORT)
    if url.scheme == "https":
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        connection = http.client.HTTPSConnection(url.hostname, url.port or http.client.HTTPS_PORT, context=context)
    headers = {"user-agent": "keel-probe", "accept": "*/*", "connection": "close"}
    if url.username is not None:
        account = urllib.parse.unquote_to_bytes(f"{url.username}:{url.password or ''}")
        headers["authorization"] = f"Basic {base64.b64encode(account).decode()}"
    if enter.is_live(root):  # A plain directory has no network, and no names, of its own.
        with contextlib.suppress(AttributeError):  # The host's own NSS modules need not suit this C library.
            ctypes.CDLL(None)["__nss_configure_lookup"](b"hosts", b"files dns")
        enter.enter(root)
    try:
        connection.request("GET", (url.path or "/") + (url.query and f"?{url.query}"), headers=headers)
        status = connection.getresponse().status
    except OSError as error:
        sys.exit(error.strerror or str(error))
    except (http.client.HTTPException, UnicodeError):
        sys.exit("the answer is not HTTP")
    sys.exit(0 if 200 <= status < 400 else f"status {status}")
