"""A registry's login, from Docker's config.json or a pull Secret. Nothing here writes either."""

import base64
import json
import os
import subprocess
from pathlib import Path
from typing import Any

from keel.errors import KeelError

Login = tuple[str, str]
_HUB = "https://index.docker.io/v1/"
_HUB_NAMES = ("docker.io", "index.docker.io", "registry-1.docker.io")
_HELPER_SECONDS = 60
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, RecursionError)


def in_secret(content: bytes, repository: str, subject: str) -> Login | None:
    """Return the login for REGISTRY/REPOSITORY. A Secret's credential helpers are never run."""
    try:
        return _in_auths(json.loads(content)["auths"], repository)
    except _MALFORMED:
        message = f"{subject} is not in Docker's format. Create it with kubectl create secret docker-registry."
        raise KeelError(reason="InvalidLogin", message=message) from None


def stored(repository: str) -> Login | None:
    """Return what `docker login` has stored for the user."""
    path = Path(os.environ.get("DOCKER_CONFIG") or os.path.expanduser("~/.docker"), "config.json")
    host = repository.partition("/")[0]
    server = _HUB if host in _HUB_NAMES else host
    try:
        config = json.loads(path.read_bytes().strip() or b"{}")
        helper = (config.get("credHelpers") or {}).get(server) or config.get("credsStore")
        return (_from_helper(helper, server) if helper else None) or _in_auths(config.get("auths") or {}, repository)
    except FileNotFoundError:
        return None
    except (OSError, *_MALFORMED):
        message = f"{path} cannot be read as Docker's configuration. Fix it, or run docker login {host}."
        raise KeelError(reason="InvalidLogin", message=message) from None


def _in_auths(auths: dict[str, Any], repository: str) -> Login | None:
    """The longest key that covers the repository counts, as with the kubelet."""
    covering = [key for key in auths if f"{_scope(repository)}/".startswith(f"{_scope(key)}/")]
    for entry in (auths[key] for key in sorted(covering, key=lambda key: -len(_scope(key)))):
        username, _, password = base64.b64decode(entry.get("auth") or "").decode().partition(":")
        if username := username or entry.get("username"):
            return str(username), str(entry.get("identitytoken") or password or entry.get("password", ""))
    return None


def _scope(key: str) -> str:
    host, _, path = key.split("://")[-1].rstrip("/").partition("/")
    host = _HUB_NAMES[0] if host in _HUB_NAMES else host.lower()
    return host if path in ("", "v1", "v2") else f"{host}/{path}"


def _from_helper(helper: str, server: str) -> Login | None:
    program = f"docker-credential-{helper}"
    try:
        done = subprocess.run(
            [program, "get"], input=server.encode(), capture_output=True, timeout=_HELPER_SECONDS, check=False
        )
        if b"credentials not found" in done.stdout:
            return None
        answer = json.loads(done.stdout)
        return str(answer["Username"]), str(answer["Secret"])
    except (OSError, subprocess.TimeoutExpired, *_MALFORMED):
        message = f"{program}, which Docker's configuration names, gave no login for {server}. Check that it runs."
        raise KeelError(reason="InvalidLogin", message=message) from None
