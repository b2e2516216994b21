"""Digests of Keel's own code, as far as a run depends on it."""

import functools
import importlib.metadata
from pathlib import Path

from keel import resources
from keel.registry import versions

# All that `ansible_runtime` imports, however indirectly. A test holds that.
RUN_BY_MODULES = (
    *("__init__.py", "deferring.py", "errors.py", "resources.py", "terminal.py"),
    *("ansible_runtime", "boot", "builtin", "host"),
    *("api/access.py", "api/validation/units.py", "api/validation/wording.py", "facts/osrelease.py"),
    *("registry/__init__.py", "registry/collections.py", "registry/package_arguments.py", "registry/unsupported.py"),
    *("state/handlers.py", "state/modules.py", "state/reboot_tasks.py", "state/revert_notes.py", "state/store.py"),
    *("state/path_notes.py", "state/snapshots.py"),
)


@functools.cache
def of_builtin_role(role: Path) -> str:
    return versions.digest_of({role.name: role})


@functools.cache
def of_keel() -> str:
    own = {name: resources.PACKAGE / name for name in RUN_BY_MODULES} | {"playbooks": resources.PLAYBOOKS}
    return f"{versions.digest_of(own)} {importlib.metadata.version('ansible-core')}"
