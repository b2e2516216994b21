"""Listing the directories of roles, and reading one role as a type."""

import dataclasses
import functools
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from keel.errors import KeelError
from keel.registry import argspec, files, keelmeta, types
from keel.registry.files import InvalidRoleError
from keel.registry.types import ConfigType
from keel.registry.versions import RoleVersion

_MOST_READINGS = 3
_TYPE_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]*")


class NoTasksError(InvalidRoleError):
    """A directory would run nothing, and so report a false success. Other roles may still include from it."""


def roles_by_name(roles_paths: Sequence[Path]) -> dict[str, Path]:
    """Return each role's directory.

    Raises:
        KeelError: A directory cannot be read, or a role has an empty or a taken name.
    """
    found: dict[str, Path] = {}
    for role in (role for directory in roles_paths for role in roles_in(directory)):
        if not role.name.strip():
            raise InvalidRoleError(f'"{role}"', "a type's name is its directory's, and this one is empty. Rename it.")
        first = found.setdefault(role.name, role)
        if first == role or (types.is_built_in(role) and role.name not in _reserved()):
            continue
        earlier, later = (role, first) if types.is_built_in(role) else (first, role)
        if files.find(earlier / "tasks", "main") or files.find(earlier / "meta", "main"):
            advice = "Rename it, or ship it in a bundle." if types.is_built_in(earlier) else "Rename one."
            message = f'{later}: the type "{role.name}" is already defined by {earlier}. {advice}'
            raise KeelError(reason="DuplicateType", message=message)
        found[role.name] = role
    return found


def roles_in(directory: Path) -> list[Path]:
    try:
        entries = sorted(directory.iterdir())
    except OSError as error:
        message = f"{directory}: cannot list roles there: {error.strerror}. Give --roles-path a directory of roles."
        raise KeelError(reason="InvalidRolesPath", message=message) from error
    if files.find(directory / "tasks", "main"):
        message = f"{directory}: this is one role. Give --roles-path the directory that holds it."
        raise KeelError(reason="InvalidRolesPath", message=message)
    return [entry for entry in entries if not entry.name.startswith(".") and os.path.isdir(entry)]


def read(name: str, role: Path) -> ConfigType:
    """Return the role as the type of this name.

    Raises:
        InvalidRoleError: It cannot serve as one.
    """
    try:
        config_type = keelmeta.extend(argspec.describe(role))
        dependencies = files.read(files.find(role / "meta", "main")).get("dependencies")
    except OSError as error:
        raise InvalidRoleError(role, f"cannot be read: {error.strerror}. Check its permissions.") from error
    if not (files.find(role / "tasks", "main") or dependencies):
        raise NoTasksError(role, "has no tasks/main.yml. Add one.")
    if not all(map(_TYPE_NAME.fullmatch, name.split("/"))):
        raise InvalidRoleError(role, "a type's name may hold only letters, digits, _, . and -. Rename it.")
    return dataclasses.replace(config_type, name=name)


def read_with_version(
    name: str, role: Path, read_version: Callable[[], RoleVersion], known: ConfigType | None
) -> ConfigType:
    """Read the metadata between two equal readings of the files, so that both are of one version."""
    version = read_version()
    if known and (known.role, known.version) == (role, version):
        return known
    for _ in range(_MOST_READINGS):
        config_type = read(name, role)
        earlier, version = version, read_version()
        if version == earlier:
            return dataclasses.replace(config_type, version=version)
    raise InvalidRoleError(role, "keeps changing while it is read. Stop whatever writes there.")


@functools.cache
def _reserved() -> list[str]:
    """Return the built-in types that no added role may be named after.

    The list never grows: a later built-in type gives way to an added role, so that no install stops working.
    """
    return Path(__file__).with_name("reserved_types.txt").read_text().split()
