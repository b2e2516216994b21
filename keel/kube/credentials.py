"""Find the cluster and the credentials for it."""

import base64
import contextlib
import dataclasses
import json
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib import parse

import urllib3

from keel.kube import errors, exec_plugin, kubeconfig, pools, proxies, service_account
from keel.kube.errors import ApiError
from keel.kube.kubeconfig import AuthProvider, Cluster, User


@dataclass(frozen=True)
class CredentialSource:
    """Where credentials come from: kubeconfig files joined as in $KUBECONFIG, or None for the pod's own."""

    kubeconfig: str | None
    context: str | None = None
    may_prompt: bool = True


def find(kubeconfig: Path | None, context: str | None, *, may_prompt: bool = True) -> CredentialSource:
    """Choose the given file, else $KUBECONFIG, else the pod's service account, else ~/.kube/config."""
    if kubeconfig is not None:
        paths = str(kubeconfig)
    elif os.environ.get("KUBECONFIG"):
        paths = os.environ["KUBECONFIG"]
    elif os.environ.get("KUBERNETES_SERVICE_HOST") and context is None:
        return CredentialSource(None)
    else:
        paths = "~/.kube/config"
    if not any(os.path.exists(os.path.expanduser(path)) for path in paths.split(os.pathsep)):
        raise ApiError(
            reason="NoKubeconfig",
            message=f"There is no kubeconfig at {paths}. Name one with --kubeconfig or $KUBECONFIG.",
        )
    return CredentialSource(paths, context, may_prompt)


def default_namespace(source: CredentialSource) -> str:
    """Return the namespace that kubectl would use with a source that has been loaded: the context's, or the pod's."""
    if source.kubeconfig is None:
        return service_account.namespace()
    with _explaining_failure(source):
        return kubeconfig.load(source.kubeconfig, source.context).namespace or "default"


class Credentials:
    """One reading of a source: the server's address, a pool of connections to it, and who to be there.

    A credential plugin that nobody attends has `timeout` seconds.
    """

    def __init__(self, source: CredentialSource, timeout: float) -> None:
        with _explaining_failure(source):
            context = (
                service_account.load()
                if source.kubeconfig is None
                else kubeconfig.load(source.kubeconfig, source.context)
            )
            # The context stays the same when this is read again, whichever is the current one by then.
            self.source = dataclasses.replace(source, context=context.name)
            server = _parse_server(context.cluster.server)
            self.server_url = context.cluster.server.rstrip("/")
            self.compression = not context.cluster.disable_compression
            self._impersonation = _impersonation(context.user)
            # Like kubectl, send no credentials in the clear.
            self._user = context.user if server.scheme == "https" else User.model_validate({})
            self._token, self._expires_at = self._user.token, float("inf")
            proxy = proxies.choose(server, context.cluster.proxy_url)
            self.route = self.server_url + (f" through the proxy {proxy.netloc}" if proxy else "")
            self.pool = pools.create(context.cluster, self._log_in(context.cluster, timeout), proxy)

    @property
    def expired(self) -> bool:
        return time.time() >= self._expires_at

    def headers(self) -> urllib3.HTTPHeaderDict:
        """Return the headers that say who sends a request."""
        headers = self._impersonation.copy()
        if self._user.token_file:
            with contextlib.suppress(OSError, ValueError):  # While it is being replaced, the last token still serves.
                self._token = self._user.token_file.read_text() or self._token
        if token := self._token.strip():
            # The HTTP library would quote the token in its own complaint.
            if not (token.isascii() and token.isprintable()):
                raise _unusable(self.source, "the token holds a line break or another character that no token has")
            headers["Authorization"] = f"Bearer {token}"
        elif self._user.username:
            headers["Authorization"] = pools.basic_auth(self._user.username, self._user.password)
        return headers

    def _log_in(self, cluster: Cluster, timeout: float) -> bytes | None:
        """Get the token, and return the client's certificate and key."""
        user, key_pair = self._user, self._user.read_key_pair()
        if self._token or user.username:
            return key_pair
        if user.token_file:
            self._token = user.token_file.read_text()
        elif user.auth_provider:
            self._token, self._expires_at = _id_token(user.auth_provider)
        elif user.exec and not key_pair:
            status = exec_plugin.run(user.exec, cluster, may_prompt=self.source.may_prompt, timeout=timeout)
            self._token = status.token or ""
            if status.expires_at:
                self._expires_at = status.expires_at.timestamp()
            if status.key:
                return f"{status.certificate}\n{status.key}".encode()
        return key_pair


def _parse_server(address: str) -> urllib3.util.Url:
    if "@" in address.partition("://")[2].partition("/")[0]:
        raise ValueError("the cluster's server holds a login, which belongs under users")
    with contextlib.suppress(urllib3.exceptions.LocationParseError):
        server = urllib3.util.parse_url(address)
        if server.scheme in ("https", "http") and server.host:
            return server
    raise ValueError("the cluster's server is not an https:// address")


def _impersonation(user: User) -> urllib3.HTTPHeaderDict:
    fields = {"User": [user.as_], "Uid": [user.as_uid], "Group": user.as_groups}
    fields |= {f"Extra-{parse.quote(key, safe='')}": values for key, values in user.as_user_extra.items()}
    headers = urllib3.HTTPHeaderDict()
    for name, values in fields.items():
        for value in filter(None, values):
            # The server reads UTF-8, and the HTTP library writes Latin-1.
            headers.add(f"Impersonate-{name}", value.encode().decode("latin-1"))
    return headers


def _id_token(provider: AuthProvider) -> tuple[str, float]:
    """Return the token that kubectl has stored, and its expiry. Renewing it here could use up kubectl's login."""
    if provider.name != "oidc":
        raise ValueError(f"kubectl and Keel have no auth-provider {provider.name}, so use its exec plugin")
    token, expires_at = str(provider.config.get("id-token")), 0.0
    with contextlib.suppress(ValueError, LookupError, TypeError):
        expires_at = float(json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["exp"])
    if expires_at <= time.time():
        raise ValueError("the id-token of its auth-provider is missing or has expired, and only kubectl renews it")
    return token, expires_at


@contextlib.contextmanager
def _explaining_failure(source: CredentialSource) -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError) as error:
        raise _unusable(source, errors.brief(error)) from error


def _unusable(source: CredentialSource, fault: str) -> ApiError:
    if source.kubeconfig is None:
        return ApiError(
            reason="BadServiceAccount",
            message=f"Cannot use the pod's service account: {fault}. Set automountServiceAccountToken: true.",
        )
    return ApiError(
        reason="BadKubeconfig",
        message=f"Cannot use the kubeconfig {source.kubeconfig}: {fault}. Check it with: kubectl version",
    )
