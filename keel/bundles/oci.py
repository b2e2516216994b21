"""One repository of an OCI registry, through oras."""

import contextlib
import ipaddress
import ssl
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import oras.auth
import oras.auth.utils
import oras.container
import oras.provider
import requests

from keel.api.access import Access
from keel.bundles import archive, manifest, web
from keel.bundles.manifest import BundleFile
from keel.errors import KeelError

_PUSH_SECONDS = 3600
_API_HOSTS = {"docker.io": "registry-1.docker.io", "index.docker.io": "registry-1.docker.io"}
_ACCEPTED = f"{manifest.MEDIA_TYPE}, application/vnd.oci.image.index.v1+json"


def pull(repository: str, digest: str, file: BinaryIO, access: Access, root: Path | None, seconds: float) -> None:
    """Write the bundle whose manifest has this digest. oras checks no digest, so both are checked here."""
    advice = "Check that spec.source.secretRef names a Secret with a login for this registry"
    with _connected(repository, "fetch", advice, access, root, seconds) as client:
        found = client.expect(client.manifest("GET", f"sha256:{digest}", {"Accept": _ACCEPTED})).content
        archive.check_digest(manifest.sha256_of(found), digest, repository)
        layer = manifest.layer_of(found, f"{repository}@sha256:{digest}")
        blob = client.expect(client.get_blob(client.container, f"sha256:{layer}", stream=True))
        archive.save(client.session.pieces(blob), file, layer, repository)


def push(bundle: BundleFile, repository: str, tag: str, access: Access) -> None:
    advice = f"Run docker login {repository.partition('/')[0]}"
    with (
        _connected(repository, "push to", advice, access, None, _PUSH_SECONDS) as client,
        tempfile.NamedTemporaryFile() as config,
    ):
        Path(config.name).write_bytes(manifest.CONFIG)
        for blob in (BundleFile.read(Path(config.name)), bundle):
            layer = {"digest": f"sha256:{blob.sha256}", "size": blob.size}
            client.expect(client.upload_blob(str(blob.path), client.container, layer))
        # oras would encode the manifest in its own way, and the digest is of these very bytes.
        client.expect(client.manifest("PUT", tag, {"Content-Type": manifest.MEDIA_TYPE}, bundle.manifest))
        client.expect(client.manifest("HEAD", f"sha256:{bundle.manifest_digest}", {"Accept": _ACCEPTED}))


@contextlib.contextmanager
def _connected(
    repository: str, verb: str, advice: str, access: Access, root: Path | None, seconds: float
) -> Iterator["_Client"]:
    host, _, name = repository.partition("/")
    host, action = _API_HOSTS.get(host, host), f"{verb} {repository}"
    with web.explained(action), web.Session(f"https://{host}", access, root, seconds) as session:
        yield _Client(session, host, name, action, advice)


class _Client(oras.provider.Registry):  # type: ignore[misc]
    """oras's requests have no time limit, sleep for minutes between tries, and log in to whoever asks. These do not."""

    session: web.Session

    def __init__(self, session: web.Session, host: str, name: str, action: str, advice: str) -> None:
        super().__init__(host, insecure=_is_plain_loopback(session, host))
        self.session, self._action, self._advice = session, action, advice
        self.container = oras.container.Container("unnamed", registry=host)
        self.container.repository = name  # oras would take a first part with a dot in it for the registry.
        self._authorization: dict[str, str] = {}
        session.own = web.origin(f"{self.prefix}://{host}")
        session.may_log_in = {session.own}

    def manifest(self, method: str, name: str, headers: dict[str, str], data: bytes | None = None) -> requests.Response:
        return self.do_request(f"{self.prefix}://{self.container.manifest_url(name)}", method, data, headers)

    def do_request(
        self, url: str, method: str = "GET", data: Any = None, headers: Any = None, **_: Any
    ) -> requests.Response:
        def send() -> requests.Response:
            given = (headers or {}) | (self._authorization if web.origin(url) == self.session.own else {})
            return self.session.request(method, url, data=data, headers=given, stream=True)

        response = send()
        if response.status_code == 401 and web.origin(response.url) == self.session.own and self._log_in(response):
            response.close()
            response = send()
        return response if method == "HEAD" else self.expect(response)

    def expect(self, response: requests.Response) -> requests.Response:
        if response.status_code in (401, 403):
            fault = "refused the login" if self.session.access.username else "wants a login"
            message = f"Cannot {self._action}: the registry {fault}. {self._advice}."
            raise KeelError(reason="BundleUnauthorized", message=message)
        response.raise_for_status()
        return response

    def _log_in(self, challenge: requests.Response) -> bool:
        access, asked = self.session.access, challenge.headers.get("Www-Authenticate", "")
        wants_token = asked.lower().startswith("bearer ")
        if wants_token:  # The registry names its token service. No other server's word counts.
            realm = web.origin(oras.auth.utils.parse_auth_header(asked).realm or "")
            if realm[0] != "https" and not (realm[0] == self.prefix and realm[1] == self.session.own[1]):
                return False
            self.session.may_log_in.add(realm)
        elif not access.username:
            return False
        backend = oras.auth.get_auth_backend("token" if wants_token else "basic", self.session)
        if access.username:
            backend.set_basic_auth(access.username, access.password)
        try:
            self._authorization, answered = backend.authenticate_request(challenge, {})
        except AttributeError:  # The token service's JSON is no object.
            return False
        finally:
            self.session.may_log_in = {self.session.own}
        return bool(answered)


def _is_plain_loopback(session: web.Session, host: str) -> bool:
    """As with Docker and containerd, a registry on this very machine may do without TLS."""
    try:
        if session.own[1] == "localhost" or ipaddress.ip_address(session.own[1] or "").is_loopback:
            session.head(f"https://{host}/v2/").close()
    except requests.exceptions.SSLError as error:
        reasons = {each.reason for each in web.causes(error) if isinstance(each, ssl.SSLError)}
        return not reasons.isdisjoint(("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"))
    except ValueError:  # It has a name.
        pass
    return False
