"""Ansible's environment. It imports nothing slow: `keel apply` starts the fork servers before it loads the rest."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from keel import resources
from keel.engine import library
from keel.host import enter


def plugin_environment(roles_paths: Sequence[Path]) -> dict[str, str]:
    """Return the settings under which any ansible-playbook finds Keel's connection and treats roles as Keel does."""
    collections = filter(None, os.environ.get("ANSIBLE_COLLECTIONS_PATH", "").split(os.pathsep))
    return {
        # Keel's own comes first, so that nothing shadows keel.host.
        "ANSIBLE_COLLECTIONS_PATH": _search_path(resources.ANSIBLE_RUNTIME, *map(os.path.expanduser, collections)),
        "ANSIBLE_ROLES_PATH": _search_path(*roles_paths, resources.ROLES),
        "ANSIBLE_NO_TARGET_SYSLOG": "1",
        "ANSIBLE_VARS_ENABLED": "host_group_vars,keel.host.python",
        # Most roles predate the ansible-core releases that frown on ansible_os_family and on `when: a_list`.
        "ANSIBLE_INJECT_FACT_VARS": "1",
        "ANSIBLE_ALLOW_BROKEN_CONDITIONALS": "1",
    }


def _search_path(*directories: Path | str) -> str:
    return os.pathsep.join(dict.fromkeys(map(os.path.abspath, directories)))


def environment(home: Path, roles_paths: Sequence[Path]) -> dict[str, str]:
    """Return the whole environment. What differs from one request to the next goes in the variables instead."""
    (home / "ansible.cfg").touch()  # Hides /etc/ansible/ansible.cfg.
    private = {"HOME": str(home), "TMPDIR": str(home), "ANSIBLE_CONFIG": str(home / "ansible.cfg")}
    return common_environment(roles_paths) | private


def common_environment(roles_paths: Sequence[Path]) -> dict[str, str]:
    return {
        **enter.proxy_variables(),
        **{name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ},
        "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin",
        "LC_ALL": "C.UTF-8",
        # Ansible is found wherever the agent found it: a new HOME would hide a user's packages.
        "PYTHONPATH": os.pathsep.join([*filter(os.path.isabs, sys.path), str(resources.PACKAGE.parent)]),
        "PYTHONDONTWRITEBYTECODE": "1",
        **plugin_environment(roles_paths),
        "ANSIBLE_CALLBACK_PLUGINS": library.callback_directory(),
        "ANSIBLE_CALLBACKS_ENABLED": "keel.host.pending_handlers,keel.host.reboots,keel.host.unchecked",
        "ANSIBLE_STDOUT_CALLBACK": "keel.host.events",
        "ANSIBLE_INVENTORY_ENABLED": "yaml",
        "ANSIBLE_INVENTORY_UNPARSED_FAILED": "1",  # A play with no host would succeed.
        "ANSIBLE_TRANSFORM_INVALID_GROUP_CHARS": "ignore",
        "ANSIBLE_DEPRECATION_WARNINGS": "0",
        "ANSIBLE_INTERNAL_POLL_INTERVAL": "0.004",  # The default spends a tenth of a core on waiting for a module.
        "ANSIBLE_NOCOLOR": "1",
        "ANSIBLE_NOCOWS": "1",
    }
