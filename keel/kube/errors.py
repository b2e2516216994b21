"""Turn each way that a request can fail into one line: what was being done, the fault and the next step."""

import json
from collections.abc import Mapping
from typing import Any

from urllib3 import exceptions

from keel.errors import KeelError

_LONGEST_QUOTE = 300
_LONGEST_RETRY_AFTER = 300
_CHECK_NETWORK = "Check the address, the network, and that NO_PROXY covers the server if a proxy is set."
_CHECK_PROXY_LOGIN = "The proxy wants a login. Give it in the proxy's address, as in http://USER:PASSWORD@HOST:PORT."
_REFUSALS = {
    401: ("Unauthorized", "The server does not accept these credentials. Log in again, or renew them."),
    404: ("NotFound", "Check the name and the namespace."),
    407: ("BadProxy", _CHECK_PROXY_LOGIN),
    409: ("Conflict", "Read the object again, then retry."),
    410: ("Expired", "List again."),
    413: ("TooLarge", "Make the object smaller."),
    429: ("Throttled", "The API server is busy. Try again later."),
}


class ApiError(KeelError):
    """A request failed. `status` is the HTTP status, or None if no answer came; `retry_after` is in seconds.

    `said` is the server's own words, without Keel's advice.
    """

    def __init__(
        self, *, reason: str, message: str, status: int | None = None, retry_after: float = 0, said: str = ""
    ) -> None:
        super().__init__(reason=reason, message=message)
        self.status = status
        self.retry_after = retry_after
        self.said = said


class Ignoring:
    """Suppresses an ApiError that has one of these HTTP statuses or reasons."""

    def __init__(self, *expected: int | str) -> None:
        self._expected = expected

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> bool:
        return isinstance(error, ApiError) and (error.status in self._expected or error.reason in self._expected)


def brief(text: object) -> str:
    """Return another program's words as a short, printable phrase."""
    phrase = " ".join("".join(each if each.isprintable() else " " for each in str(text)[:4096]).split())
    return phrase.rstrip(".") if len(phrase) <= _LONGEST_QUOTE else f"{phrase[:_LONGEST_QUOTE]}…"


def from_response(doing: str, code: int, body: bytes, retry_after: str | None) -> ApiError:
    """Explain an HTTP error. Its body is a Status, unless it comes from a proxy or an unknown path."""
    try:
        status = json.loads(body)
    except ValueError:
        status = None
    if not isinstance(status, dict):
        status = {"message": body.decode(errors="replace")}
    error = from_status(doing, {**status, "code": code})
    error.retry_after = max(error.retry_after, _seconds(retry_after))
    return error


def from_status(doing: str, status: Mapping[str, Any]) -> ApiError:
    """Explain a Status object, which is also what a watch's ERROR event holds."""
    code = status["code"] if isinstance(status.get("code"), int) else 500
    details = status["details"] if isinstance(status.get("details"), dict) else {}
    said = brief(status.get("message") or f"HTTP {code}")
    if code == 404 and not details.get("name"):
        reason, advice = "ResourceNotServed", "Install Keel's CRDs with: kubectl apply -f deploy/crds/"
        said = "the API server does not serve this kind of object"
    elif code == 403 and " cannot " in said:
        reason, advice = "Forbidden", "Grant that right with a Role or ClusterRole, and a binding."
    elif code in _REFUSALS:
        reason, advice = _REFUSALS[code]
    elif code >= 500:
        reason, advice = "ServerError", "Check the API server's health, then try again."
    else:
        reason, advice = "Refused", "Check the object against the installed CRD and the cluster's admission policies."
    return ApiError(
        reason=reason,
        message=f"Cannot {doing}: {said}. {advice}",
        status=code,
        retry_after=_seconds(details.get("retryAfterSeconds")),
        said=said,
    )


def from_transport(doing: str, server: str, error: Exception) -> ApiError:
    """Explain a request that got no answer, or only part of one."""
    cause = brief(error.__cause__ or (error.args[-1] if error.args else error))
    if isinstance(error, exceptions.SSLError):
        reason, fault = "TLSFailed", f"TLS with {server} failed ({cause})"
        advice = "Check the server's address, its certificate authority and the client certificate."
    elif "Tunnel connection failed: 407" in cause:
        reason, fault, advice = "BadProxy", f"the connection to {server} was refused ({cause})", _CHECK_PROXY_LOGIN
    # urllib3 files a refused connection under timeouts.
    elif isinstance(error, exceptions.TimeoutError) and not isinstance(error, exceptions.NewConnectionError):
        reason, fault, advice = "ServerSilent", f"{server} did not answer in time", _CHECK_NETWORK
    else:
        reason, fault, advice = "ServerUnreachable", f"the connection to {server} failed ({cause})", _CHECK_NETWORK
    return ApiError(reason=reason, message=f"Cannot {doing}: {fault}. {advice}")


def bad_answer(doing: str, server: str) -> ApiError:
    """Explain a success whose body no API server would send."""
    return ApiError(
        reason="BadAnswer",
        message=f"Cannot {doing}: the answer from {server} is not a Kubernetes object. Check the address and proxy.",
    )


def _seconds(value: object) -> float:
    text = str(value)
    return min(float(text), _LONGEST_RETRY_AFTER) if text.isdecimal() else 0
