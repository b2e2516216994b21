"""Where the files that ship with Keel are."""

import os
from collections.abc import Sequence
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
# A wheel carries these inside the package. In a checkout they stand beside it.
_DATA = PACKAGE / "data" if (PACKAGE / "data").is_dir() else PACKAGE.parent

ROLES = _DATA / "roles"
PLAYBOOKS = _DATA / "playbooks"
ANSIBLE_RUNTIME = PACKAGE / "ansible_runtime"


def roles_paths(added: Sequence[Path]) -> tuple[Path, ...]:
    """Return each directory of roles once, with that of the built-in types last."""
    # Links stay unresolved, since the target of a mounted ConfigMap's link goes away at its next update.
    directories: dict[str, Path] = {}
    for path in (ROLES, *added):
        directories.setdefault(os.path.realpath(path), path.absolute())
    built_in, *others = directories.values()
    return (*others, built_in)
