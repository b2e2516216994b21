"""The roles that serve as types: built-in, added with --roles-path, in a collection or in a bundle."""

import dataclasses
import functools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from keel import errors, resources
from keel.api.validation import wording
from keel.errors import InputError, KeelError
from keel.registry import assignments, collections, discovery, types, uses, versions
from keel.registry.types import ConfigType
from keel.registry.versions import Bundle, RoleVersion

_FIELD = ("spec", "type")
_MOST_LISTED = 30
Entry = ConfigType | InputError


@dataclass(frozen=True)
class Registry:
    """A role is read when it is first asked for, so one that is broken fails only the configs that use it."""

    roles_paths: tuple[Path, ...]
    """The directory of the built-in types is the last."""
    roles: Mapping[str, Path]
    bundle: Bundle | None = None
    _read: dict[str, Entry] = field(default_factory=dict, compare=False, repr=False)

    def __iter__(self) -> Iterator[ConfigType]:
        return iter(self.types.values())

    @property
    def types(self) -> dict[str, ConfigType]:
        """The types that load. Those in collections that pip has installed are many, and found only by name."""
        return {name: entry for name in self._names() if isinstance(entry := self.find(name), ConfigType)}

    def problems(self) -> dict[str, InputError]:
        """Return what is wrong with each role that does not load."""
        entries = ((name, self.find(name)) for name in self._names())
        return {name: each for name, each in entries if isinstance(each, InputError) and each.reason != "UnknownType"}

    def find(self, name: str) -> Entry | None:
        if name not in self._read and (role := self._locate(name)):
            self._read[name] = self._entry(name, role, versioned=False)
        return self._read.get(name)

    def loaded(self, name: str) -> ConfigType | None:
        return entry if isinstance(entry := self.find(name), ConfigType) else None

    def get(self, name: str) -> ConfigType:
        """Return the type that `spec.type` names."""
        entry = self.find(name) or _unknown(name, self._advice(name))
        if isinstance(entry, InputError):
            raise entry.with_traceback(None)
        return entry

    def refreshed(self, names: Iterable[str]) -> "Registry":
        """Return the registry with these added roles as they are now. One that is unchanged keeps its identity."""
        read = dict(self._read)
        for name in names:
            if (role := self._locate(name)) is None:
                read.pop(name, None)
            elif not (types.is_built_in(role) or self._is_in_the_bundle(role)):
                read[name] = self._entry(name, role, versioned=True)
        return dataclasses.replace(self, _read=read)

    def rescanned(self) -> "Registry":
        """Return the registry with the roles that its directories hold now. Each added one is read anew.

        Raises:
            KeelError: As `load`.
        """
        roles = discovery.roles_by_name(self.roles_paths)
        kept: dict[str, Entry] = {
            name: each
            for name, each in dict(self._read).items()
            if isinstance(each, ConfigType) and (each.version or (each.built_in and each.role == roles.get(name)))
        }
        return dataclasses.replace(self, roles=roles, _read=kept).refreshed(kept)

    def with_bundle(self, bundle: Bundle) -> "Registry":
        """Return a registry that looks in the bundle first. Keep it: it holds what it has read.

        Raises:
            KeelError: The bundle would replace Keel's own collection, or its roles/ is one role.
        """
        if os.path.lexists(bundle.path / "collections/ansible_collections/keel"):
            message = "The bundle has a collection in the namespace keel, which is Keel's own. Remove or rename it."
            raise KeelError(reason="InvalidRole", message=message)
        own = discovery.roles_in(bundle.path / "roles") if os.path.isdir(bundle.path / "roles") else []
        return Registry(self.roles_paths, {**self.roles, **{role.name: role for role in own}}, bundle)

    def installed_collections(self) -> dict[str, Path]:
        return collections.installed(self._bundled_collections)

    @property
    def _bundled_collections(self) -> list[Path]:
        return [self.bundle.path / "collections"] if self.bundle else []

    def _names(self) -> list[str]:
        listed = collections.found_in([*self._bundled_collections, *collections.configured()])
        return sorted({*self.roles, *collections.role_names(listed)})

    def _locate(self, name: str) -> Path | None:
        """Ansible takes a collection's role before a directory that has its full name."""
        in_a_collection = collections.of_role(name) and collections.find_role(name, self.installed_collections())
        return in_a_collection or self.roles.get(name) or self._below_a_role(name)

    def _below_a_role(self, name: str) -> Path | None:
        """Repositories sort roles into directories, and name them as in kubernetes/preinstall."""
        top, *below = name.split("/")
        if top not in self.roles or types.is_built_in(self.roles[top]) or {"", ".", ".."} & set(below):
            return None
        return role if os.path.isdir(role := self.roles[top].joinpath(*below)) else None

    def _is_in_the_bundle(self, role: Path) -> bool:
        return bool(self.bundle and role.is_relative_to(self.bundle.path))

    def _entry(self, name: str, role: Path, *, versioned: bool) -> Entry:
        """A version takes reading all the files. It is for a role that will run, or that Ansible must find by name."""
        try:
            if types.is_built_in(role) or not (versioned or self.bundle or name != role.name):
                return discovery.read(name, role)
            known = entry if isinstance(entry := self._read.get(name), ConfigType) else None
            found = discovery.read_with_version(name, role, functools.partial(self._version, name, role), known)
            if self.bundle is None or found is known:
                return found
            return dataclasses.replace(found, inventory_vars=assignments.in_inventory(self.bundle.path))
        except discovery.NoTasksError:
            return _unknown(name, f"{self._shown(str(role))} has no tasks/main.yml. Add one.")
        except KeelError as error:
            return InputError(reason=error.reason, message=self._shown(error.message), field=_FIELD)

    def _version(self, name: str, role: Path) -> RoleVersion:
        if self.bundle and self._is_in_the_bundle(role):
            return RoleVersion(name, {}, self.bundle.digest, self.bundle)
        if "/" in name:
            version = dataclasses.replace(uses.read(self.roles[name.partition("/")[0]], self.roles_paths), name=name)
        else:
            version = uses.read(role, self.roles_paths, name)
        if self.bundle is None:
            return version
        digest = versions.digest_of_pairs([(version.digest, self.bundle.digest)])
        return dataclasses.replace(version, digest=digest, bundle=self.bundle)

    def _shown(self, text: str) -> str:
        return self.bundle.with_own_paths(text) if self.bundle else text

    def _advice(self, name: str) -> str:
        if collection := collections.of_role(name):
            if (path := self.installed_collections().get(collection)) is None:
                return collections.how_to_add(collection)
            own = list(collections.role_names({collection: path}))
            return errors.suggestion(name, own) if own else f"The collection {collection} has no roles."
        names = self._names()
        if errors.nearest(name, names):
            return errors.suggestion(name, names)
        listed = ", ".join(names[:_MOST_LISTED]) + (", ..." if names[_MOST_LISTED:] else "")
        return f"Use one of: {listed}; or add its role {'to the bundle' if self.bundle else 'with --roles-path'}."


def load(roles_paths: Sequence[Path] = ()) -> Registry:
    """Return the built-in types, those in `roles_paths` and those in collections.

    Raises:
        KeelError: A directory cannot be read, or a role in it has an empty or a taken name.
    """
    directories = resources.roles_paths(roles_paths)
    return Registry(directories, discovery.roles_by_name(directories))


def _unknown(name: str, advice: str) -> InputError:
    message = f"spec.type {wording.quote(name)} is not a known type. {advice}"
    return InputError(reason="UnknownType", message=message, field=_FIELD)
