"""The arguments that Keel takes for Ansible's package modules. A run refuses the rest, and `keel validate` names it.

Ansible's processes import this, so it imports nothing slow.
"""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Accepted:
    arguments: frozenset[str]
    states: tuple[str, ...]
    ignored: frozenset[str] = frozenset()


ANY_MANAGER = Accepted(
    frozenset(
        {"name", "state", "update_cache", "cache_valid_time", "purge", "install_recommends", "allow_downgrade"},
    ),
    ("present", "absent", "latest"),
)
APT = Accepted(
    ANY_MANAGER.arguments.union(
        ("upgrade", "deb", "autoremove", "autoclean", "clean", "only_upgrade", "default_release", "dpkg_options"),
        ("policy_rc_d", "allow_unauthenticated", "allow_change_held_packages", "fail_on_autoremove", "force"),
    ),
    (*ANY_MANAGER.states, "build-dep", "fixed"),
)
DNF = Accepted(
    ANY_MANAGER.arguments.union(
        ("list", "autoremove", "update_only", "security", "bugfix", "allowerasing", "skip_broken", "best", "nobest"),
        ("enablerepo", "disablerepo", "exclude", "disable_excludes", "disable_gpg_check", "enable_plugin"),
        ("disable_plugin", "cacheonly", "conf_file", "releasever", "sslverify", "validate_certs"),
    ),
    ANY_MANAGER.states,
)
APT_REPOSITORY = Accepted(
    frozenset({"repo", "state", "filename", "mode", "update_cache"}),
    ("present", "absent"),
    ignored=frozenset({"codename", "validate_certs"}),  # They are only for a PPA.
)
# What each module takes on the host that suits it best.
BY_MODULE = {
    "package": Accepted(APT.arguments | DNF.arguments, APT.states),
    "apt": APT,
    "apt_repository": APT_REPOSITORY,
    **dict.fromkeys(("dnf", "dnf5", "yum"), DNF),
}

_STATES = {"installed": "present", "removed": "absent"}
_ALIASES = {
    "pkg": "name",
    "package": "name",
    "expire_cache": "update_cache",
    "install_weak_deps": "install_recommends",
    "allow_downgrades": "allow_downgrade",
}
# These say how the stock module goes about its work, and not what the result is.
_WITHOUT_EFFECT = frozenset(
    {
        *("auto_install_module_deps", "force_apt_get", "install_python_apt", "lock_timeout"),
        *("update_cache_retries", "update_cache_retry_max_delay", "use", "use_backend"),
    }
)
# Roles often spell out a default. That of any other argument is empty or false.
_DEFAULTS = {"dpkg_options": "force-confdef,force-confold", "installroot": "/"}
_ON_BY_DEFAULT = frozenset({"best", "sslverify", "validate_certs"})
_FALSE = frozenset({"false", "no", "off", "n", "f", "0"})


def refusals(accepted: Accepted, module: str, arguments: Mapping[str, object], where: str = "") -> list[str]:
    """Return a message for each thing that Keel cannot do. `where` is text such as " on this host"."""
    given = {spelled.replace("-", "_"): value for spelled, value in arguments.items() if value is not None}
    known = accepted.arguments | accepted.ignored | _WITHOUT_EFFECT
    refused = [key for key, value in given.items() if name_of(key) not in known and _has_effect(name_of(key), value)]
    found = []
    if refused:
        names = ", ".join(sorted(refused))
        found.append(f"Keel's {module} does not take {names}{where}. Remove that, or use a command task.")
    if (state := state_of(given.get("state", "present"))) not in accepted.states:
        found.append(f"Keel's {module} has no state {state}{where}. Use one of {', '.join(accepted.states)}.")
    if "repo" in accepted.arguments and str(given.get("repo")).strip().startswith("ppa:"):
        found.append(
            f"Keel's {module} does not take ppa: names. Give the archive's address and key to deb822_repository."
        )
    return found


def name_of(spelled: str) -> str:
    plain = spelled.replace("-", "_")
    return _ALIASES.get(plain, plain)


def state_of(value: object) -> str:
    return _STATES.get(str(value), str(value))


def _has_effect(name: str, value: object) -> bool:
    if name in _ON_BY_DEFAULT:
        return is_off(value)
    if name == "policy_rc_d":  # 0 is an exit status.
        return True
    return not is_off(value) and value != _DEFAULTS.get(name)


def is_off(value: object) -> bool:
    return not value or str(value).lower() in _FALSE
