"""The arguments of Ansible's package, apt and dnf modules -> those of keel.host.package."""

from collections.abc import Callable, Mapping
from typing import Any

from keel.errors import KeelError

MODULES = ("package", "apt", "dnf", "dnf5", "apt_repository")  # Ansible redirects yum to dnf.
_STATES = {"present": "present", "installed": "present", "absent": "absent", "removed": "absent", "latest": "latest"}
_MANAGERS = {"apt": "apt", "dnf": "dnf", "dnf4": "dnf", "dnf5": "dnf", "yum": "dnf", "yum4": "dnf"}
_NAMES = ("name", "pkg", "package")
_RENAMED = {
    "update_cache": "refresh",
    "expire_cache": "refresh",
    "cache_valid_time": "cache_valid_time",
    "purge": "purge",
    "install_recommends": "install_recommends",
    "install_weak_deps": "install_recommends",
    "allow_downgrade": "allow_downgrade",
    "allow_downgrades": "allow_downgrade",
}
# These say how the stock module goes about its work, and not what the result is.
_WITHOUT_EFFECT = frozenset(
    {
        "auto_install_module_deps",
        "force_apt_get",
        "lock_timeout",
        "update_cache_retries",
        "update_cache_retry_max_delay",
    }
)
# Roles often spell out a default. That of any other argument is empty or false.
_DEFAULTS = {"dpkg_options": "force-confdef,force-confold", "installroot": "/"}
_ON_BY_DEFAULT = frozenset({"best", "sslverify", "validate_certs"})
_FALSE = frozenset({"false", "no", "off", "n", "f", "0"})


def run(
    module: str, arguments: Mapping[str, Any], execute: Callable[[str, dict[str, Any]], dict[str, Any]]
) -> dict[str, Any]:
    """Run a task of one of MODULES, through `execute`."""
    if module == "apt_repository":
        raise _refusal("Keel cannot run apt_repository, which needs python3-apt. Use deb822_repository.")
    return execute("keel.host.package", translate(module, arguments))


def translate(module: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return keel.host.package's arguments for a task of `module`, which is a short name.

    Raises:
        KeelError: UnsupportedTask, naming what has no counterpart.
    """
    given = {name.replace("-", "_"): value for name, value in arguments.items() if value is not None}
    names = [name for key in _NAMES for name in _names(given.pop(key, []))]
    state = str(given.pop("state", "present"))
    if state not in _STATES:
        raise _refusal(f"Keel's {module} has no state {state}. Use present, absent or latest.")
    translated: dict[str, Any] = {"packages": [_package(module, name) for name in names], "state": _STATES[state]}

    chosen = [given.pop("use", "auto"), given.pop("use_backend", "auto"), "auto" if module == "package" else module]
    if manager := next((str(each).rpartition(".")[2] for each in chosen if each != "auto"), None):
        translated["manager"] = _MANAGERS.get(manager, manager)

    translated["allow_downgrade"] = False  # The stock modules' default, and not Keel's.
    translated |= {_RENAMED[name]: given.pop(name) for name in list(given) if name in _RENAMED}
    if not _is_off(translated.get("cache_valid_time", 0)):
        translated.setdefault("refresh", True)  # As in the stock module.
    if refused := sorted(name for name, value in given.items() if _has_effect(name, value)):
        raise _refusal(f"Keel's {module} does not take {', '.join(refused)}. Remove that, or use a command task.")
    return translated


def _names(value: object) -> list[str]:
    items = value if isinstance(value, list | tuple) else str(value).split(",")
    return [name for name in (str(item).strip() for item in items) if name]


def _package(module: str, text: str) -> dict[str, str]:
    if text.startswith("@") or text.endswith((".deb", ".rpm")) or any(mark in text for mark in "*?<>/"):
        raise _refusal(
            f'Keel\'s {module} cannot take "{text}": it has no patterns, ranges, groups or files. '
            "Write name or name=version."
        )
    name, pinned, version = text.partition("=")
    return {"name": name.strip(), "version": version.strip()} if pinned else {"name": name}


def _has_effect(name: str, value: object) -> bool:
    if name in _WITHOUT_EFFECT:
        return False
    if name in _ON_BY_DEFAULT:
        return _is_off(value)
    if name == "policy_rc_d":  # 0 is an exit status.
        return True
    return value != _DEFAULTS[name] if name in _DEFAULTS else not _is_off(value)


def _is_off(value: object) -> bool:
    return not value or str(value).lower() in _FALSE


def _refusal(message: str) -> KeelError:
    return KeelError(reason="UnsupportedTask", message=message)
