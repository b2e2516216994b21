"""A run's own copy of its roles, so that an update in the middle of the run does not reach it.

Tasks and variables are always copied. Collections are not, nor are other files over 256 KiB or past 4 MiB in one role.
The copy has the same path in each run of a config.
"""

import contextlib
import dataclasses
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from keel import resources
from keel.engine import workspace
from keel.engine.request import EnsureRequest, EnsureResult
from keel.errors import KeelError
from keel.registry import types
from keel.registry.versions import RoleVersion, Tree

_MIRROR = ".copy"
_BUNDLE = ".bundle"
PLAYBOOK = resources.PLAYBOOKS / "ensure.yml"
_BUILT_IN_PLAYBOOK = resources.PLAYBOOKS / "ensure_built_in.yml"


@contextlib.contextmanager
def playbook_for(request: EnsureRequest, root: Path) -> Iterator[Path]:
    """Yield the playbook to run. A template may print its own path, so a config's copy is always at one path."""
    if request.version is None:
        yield _BUILT_IN_PLAYBOOK if types.is_built_in(request.role) and not request.gather_facts else PLAYBOOK
    else:
        with workspace.private_directory(f"{root} {request.owner}") as home:
            yield _write(request.version, home)


def _write(version: RoleVersion, home: Path) -> Path:
    """Return a playbook with the roles beside it, which is where Ansible looks first.

    Each copy is at its role's own path below one directory, among links to the role's neighbours. So a path that leads
    out of a role still finds its file. A bundle's collections, group_vars and so on are beside the playbook too.
    """
    mirror = home / _MIRROR
    try:
        (home / "roles").mkdir()
        for name, tree in version.roles.items():
            if not (copy := mirror / tree.path.relative_to("/")).exists():
                _write_tree(tree, copy)
            (home / "roles" / name).symlink_to(copy)
        for directory in {parent for tree in version.roles.values() for parent in tree.path.parents}:
            _link_the_rest(directory, mirror / directory.relative_to("/"))
        playbook = Path(shutil.copy(PLAYBOOK, home))
        if version.bundle:
            (home / _BUNDLE).symlink_to(version.bundle.path)
            _link_the_rest(version.bundle.path / "roles", home / "roles")
            _link_the_rest(version.bundle.path, home)
        return playbook
    except OSError as error:
        message = f"Cannot copy the role to {home}: {error.strerror}. Give /dev/shm more room."
        raise KeelError(reason="NoRunDirectory", message=message) from error


def with_own_paths(result: EnsureResult, playbook: Path) -> EnsureResult:
    """Name the files that the user knows, and not their copies or where a bundle was unpacked."""
    if playbook.parent == resources.PLAYBOOKS:
        return result
    home = playbook.parent
    bundle = f"{(home / _BUNDLE).resolve()}/"

    def shown(text: str) -> str:
        return text.replace(f"{home / _MIRROR}/", "/").replace(bundle, "").replace(f"{home}/", "")

    message, detail, diff, *warnings = map(shown, (result.message, result.detail, result.diff, *result.warnings))
    origin = shown(result.origin)
    return dataclasses.replace(
        result, message=message, detail=detail, origin=origin, diff=diff, warnings=tuple(warnings)
    )


def _write_tree(tree: Tree, top: Path) -> None:
    def is_own(name: str) -> bool:
        return not any(f"{name}/".startswith(f"{link}/") for link in tree.links)

    top.mkdir(parents=True)
    for name in filter(is_own, tree.directories):
        (top / name).mkdir()
    for name, target in tree.links.items():
        if is_own(os.path.dirname(name)):
            (top / name).symlink_to(target)
    for file in (each for each in tree.files if is_own(each.name)):
        if file.content is None:
            (top / file.name).symlink_to(tree.path / file.name)
        else:
            (top / file.name).write_bytes(file.content)
            (top / file.name).chmod(file.mode)
            os.utime(top / file.name, (file.modified, file.modified))  # A template may print it.


def _link_the_rest(directory: Path, copy: Path) -> None:
    with contextlib.suppress(FileNotFoundError, PermissionError):  # A ConfigMap's directory goes with its version.
        for name in set(os.listdir(directory)) - set(os.listdir(copy)):
            (copy / name).symlink_to(directory / name)
