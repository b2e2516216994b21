"""Finding the roles that serve as types."""

import dataclasses
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from keel import errors, resources
from keel.api.validation import wording
from keel.errors import InputError, KeelError
from keel.registry import argspec, files, keelmeta, uses
from keel.registry.files import InvalidRoleError
from keel.registry.types import ConfigType

_MOST_READINGS = 3
_TYPE_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]*")


@dataclass(frozen=True)
class Registry:
    """The types, by name. `roles_paths` starts with the directory of the built-in ones."""

    types: Mapping[str, ConfigType]
    roles_paths: tuple[Path, ...]
    # Directories that would run nothing, and so report a false success. Other roles may still include from them.
    without_tasks: Mapping[str, Path]
    # Roles that an edit since the start has made unfit. Each keeps its last good entry in `types`.
    broken: Mapping[str, InputError] = dataclasses.field(default_factory=dict)

    def __iter__(self) -> Iterator[ConfigType]:
        return (self.types[name] for name in sorted(self.types))

    def find(self, name: str) -> ConfigType | InputError | None:
        return self.broken.get(name) or self.types.get(name)

    def refreshed(self, names: Iterable[str]) -> "Registry":
        """Return the registry with these added roles as they are now. One that is unchanged keeps its identity."""
        types, broken = dict(self.types), dict(self.broken)
        for name in names:
            if name in types and not types[name].built_in:
                try:
                    types[name] = _read_again(types[name], self.roles_paths)
                    broken.pop(name, None)
                except KeelError as error:
                    broken[name] = InputError(reason=error.reason, message=error.message, field=("spec", "type"))
        return dataclasses.replace(self, types=types, broken=broken)

    def get(self, name: str) -> ConfigType:
        """Return the type that `spec.type` names."""
        if name in self.broken:
            raise self.broken[name].with_traceback(None)
        if name in self.types:
            return self.types[name]
        if name in self.without_tasks:
            advice = f"{self.without_tasks[name]} has no tasks/main.yml. Add one."
        elif errors.nearest(name, self.types):
            advice = errors.suggestion(name, self.types)
        else:
            advice = f"Use one of: {', '.join(sorted(self.types))}; or add its role with --roles-path."
        message = f"spec.type {wording.quote(name)} is not a known type. {advice}"
        raise InputError(reason="UnknownType", message=message, field=("spec", "type"))


def load(roles_paths: Sequence[Path] = ()) -> Registry:
    """Return the built-in types and those in `roles_paths`.

    Raises:
        KeelError: A directory cannot be read, or a role in it is broken or has a taken name.
    """
    # Links stay unresolved, since the target of a mounted ConfigMap's link goes away at its next update.
    directories: dict[str, Path] = {}
    for path in (resources.ROLES, *roles_paths):
        directories.setdefault(os.path.realpath(path), path.absolute())

    found: dict[str, ConfigType] = {}
    without_tasks: dict[str, Path] = {}
    for role in (role for directory in directories.values() for role in _roles_in(directory)):
        if not role.name.strip():
            raise InvalidRoleError(f'"{role}"', "a type's name is its directory's, and this one is empty. Rename it.")
        config_type = _read_role(role)
        if role.name in found:
            message = f'{role}: the type "{role.name}" is already defined by {found[role.name].role}. Rename one.'
            raise KeelError(reason="DuplicateType", message=message)
        if not _has_work(role):
            without_tasks[role.name] = role
        elif _TYPE_NAME.fullmatch(role.name):
            found[role.name] = config_type
        else:
            raise InvalidRoleError(role, "a type's name may hold only letters, digits, _, . and -. Rename it.")
    return Registry(found, tuple(directories.values()), without_tasks)


def _roles_in(directory: Path) -> list[Path]:
    try:
        entries = sorted(directory.iterdir())
    except OSError as error:
        message = f"{directory}: cannot list roles there: {error.strerror}. Give --roles-path a directory of roles."
        raise KeelError(reason="InvalidRolesPath", message=message) from error
    if files.find(directory / "tasks", "main"):
        message = f"{directory}: this is one role. Give --roles-path the directory that holds it."
        raise KeelError(reason="InvalidRolesPath", message=message)
    return [entry for entry in entries if not entry.name.startswith(".") and os.path.isdir(entry)]


def _read_role(role: Path) -> ConfigType:
    try:
        return keelmeta.extend(argspec.describe(role))
    except OSError as error:
        raise InvalidRoleError(role, f"cannot be read: {error.strerror}. Check its permissions.") from error


def _read_again(known: ConfigType, roles_paths: Sequence[Path]) -> ConfigType:
    """Read the metadata between two equal readings of the files, so that both are of one version."""
    version = uses.read(known.role, roles_paths)
    if version == known.version:
        return known
    for _ in range(_MOST_READINGS):
        config_type, has_work = _read_role(known.role), _has_work(known.role)
        earlier, version = version, uses.read(known.role, roles_paths)
        if version == earlier and has_work:
            return dataclasses.replace(config_type, version=version)
        if version == earlier:
            raise InvalidRoleError(known.role, "has lost its tasks/main.yml. Put it back.")
    raise InvalidRoleError(known.role, "keeps changing while it is read. Stop whatever writes there.")


def _has_work(role: Path) -> bool:
    return bool(files.find(role / "tasks", "main") or files.read(files.find(role / "meta", "main")).get("dependencies"))
