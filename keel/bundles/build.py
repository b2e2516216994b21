"""A repository -> the members of its bundle.

A link stays a link if its target is in the bundle, and becomes a copy if that is elsewhere in the repository. One that
leads nowhere is left out. So are the requirements files, since a URL in them may hold a login.
"""

import fnmatch
import json
import os
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from keel.bundles import archive, requirements
from keel.bundles.archive import Link, Member
from keel.errors import InputError
from keel.registry import files

_COLLECTIONS = "collections/ansible_collections"
_BESIDE_A_PLAYBOOK = (
    *("roles", "collections", "group_vars", "host_vars", "library", "module_utils", "*_plugins"),
    *("files", "templates", "vars"),
)
_IN_A_COLLECTION = ("galaxy.yml", "meta", "roles", "plugins", "playbooks")
# These differ between two clones, or two installs.
_LEFT_OUT = re.compile(
    rf"(.*/)?(\.git|\.hg|\.svn|\.DS_Store|__pycache__)|roles/.*/meta/\.galaxy_install_info"
    rf"|{_COLLECTIONS}/([^/]+\.info|[^/]+/[^/]+/FILES\.json)",
    re.DOTALL,
)
_MANIFEST = re.compile(rf"{_COLLECTIONS}/[^/]+/[^/]+/MANIFEST\.json")
_VAULT = re.compile(rb"^\s*\$ANSIBLE_VAULT;\d", re.MULTILINE)


def members(repository: Path, scratch: Path, output: Path, warn: Callable[[str], None]) -> dict[str, Member]:
    """Return the members by name. Requirements are installed in `scratch`, which must outlast the result."""
    repository, scratch = repository.resolve(), scratch.resolve()
    if files.find(repository / "tasks", "main") and not any(repository.glob("roles/*/tasks")):
        advice = "Put it under roles/ of a repository, or name it in the requirements.yml of one"
        raise InputError(reason="InvalidRepository", message=f"{repository}: this is one role. {advice}.")
    galaxy = files.read(repository / "galaxy.yml") if (repository / "galaxy.yml").is_file() else None
    own = _Walk(repository, _places(repository, galaxy), output.resolve(), warn).members()
    for warning in requirements.install(repository, _dependencies(repository, galaxy), scratch):
        warn(warning)
    places = {name: scratch / name for name in ("roles", "collections") if (scratch / name).is_dir()}
    required = _Walk(scratch, places, output.resolve(), warn, is_own=False).members()

    for unit in sorted(set(filter(None, map(_unit, own))) & set(filter(None, map(_unit, required)))):
        if any((repository / unit / mark).exists() for mark in ("meta/.galaxy_install_info", "MANIFEST.json")):
            own = _without(own, unit)  # An earlier install, perhaps of another version.
        else:
            warn(f"{unit} is both in the repository and a requirement. The bundle has the repository's.")
            required = _without(required, unit)
    found = own | required
    if not any(map(_unit, found)):
        advice = "Give the directory that holds roles/, galaxy.yml or requirements.yml"
        raise InputError(reason="InvalidRepository", message=f"{repository}: found no role or collection. {advice}.")
    for name in sorted(name for name, member in found.items() if _is_encrypted(member)):
        warn(f"{name} is encrypted with Ansible Vault, so a run that reads it fails. Use valuesFrom and a Secret.")
    return found


def _places(repository: Path, galaxy: Mapping[str, Any] | None) -> dict[str, Path]:
    """Return where in the bundle each of the repository's entries goes."""
    names = sorted(os.listdir(repository))
    found = {name: repository / name for pattern in _BESIDE_A_PLAYBOOK for name in fnmatch.filter(names, pattern)}
    if galaxy is not None:
        parts = [str(galaxy.get(key, "")) for key in ("namespace", "name")]
        if not all(each.isascii() and each.isidentifier() for each in parts):
            message = f"{repository}/galaxy.yml: namespace and name must be words of letters, digits and _. Fix them."
            raise InputError(reason="InvalidRepository", message=message)
        found.pop("roles", None)
        found |= {
            "/".join((_COLLECTIONS, *parts, name)): repository / name for name in _IN_A_COLLECTION if name in names
        }
    return found


def _dependencies(repository: Path, galaxy: Mapping[str, Any] | None) -> Mapping[str, object]:
    if not isinstance(found := (galaxy or {}).get("dependencies") or {}, dict):
        message = f"{repository}/galaxy.yml: dependencies must map collections' names to versions. Fix it."
        raise InputError(reason="InvalidRepository", message=message)
    return found


def _unit(name: str) -> str | None:
    """Return the directory of the role or collection that a member is part of."""
    found = re.match(rf"roles/[^/]+|{_COLLECTIONS}/[^/]+/[^/]+", name)
    return found[0] if found else None


def _without(found: dict[str, Member], unit: str) -> dict[str, Member]:
    return {name: member for name, member in found.items() if _unit(name) != unit}


def _is_encrypted(member: Member) -> bool:
    if not isinstance(member, Path) or member.suffix in (".py", ".md", ".rst"):  # These only show examples.
        return False
    with member.open("rb") as file:
        return bool(_VAULT.search(file.read(archive.PIECE_BYTES)))


@dataclass
class _Walk:
    top: Path
    places: Mapping[str, Path]
    output: Path
    warn: Callable[[str], None]
    is_own: bool = True
    _entered: list[Path] = field(default_factory=list)

    def members(self) -> dict[str, Member]:
        return dict(each for name, path in self.places.items() for each in self._walk(name, path))

    def _walk(self, name: str, path: Path) -> Iterator[tuple[str, Member]]:
        # A requirement's URL may hold a login, and no node reads the file.
        is_requirements = self.is_own and path.relative_to(self.top).as_posix() in requirements.FILES
        if is_requirements or _LEFT_OUT.fullmatch(name) or path == self.output:
            return
        if path.is_symlink():
            yield from self._follow(name, path)
        elif path.is_dir():
            self._entered.append(path)
            for entry in sorted(path.iterdir()):
                yield from self._walk(f"{name}/{entry.name}", entry)
            self._entered.pop()
        elif not path.is_file():
            raise InputError(reason="InvalidRepository", message=f"{path} is a device, socket or pipe. Remove it.")
        else:
            yield name, _without_checksum(path) if _MANIFEST.fullmatch(name) else path

    def _follow(self, name: str, link: Path) -> Iterator[tuple[str, Member]]:
        """Keep a link to what is in the bundle, and copy what it leads to elsewhere in the repository."""
        target = Path(os.path.realpath(link))
        if self.is_own and not target.is_relative_to(self.top):  # It could publish any file of this machine.
            message = f"{name} is a link to {os.readlink(link)}, outside the repository. Put a copy in its place."
            raise InputError(reason="InvalidRepository", message=message)
        if not (target.is_relative_to(self.top) and target.exists()):
            self.warn(f"{name} is a link that leads to nothing in the repository or its requirements, and is left out.")
        elif (inside := self._name_of(target)) is not None:
            yield name, Link(posixpath.relpath(f"/{inside}", f"/{posixpath.dirname(name)}"))
        elif any(each.is_relative_to(target) for each in (*self._entered, link)):
            self.warn(f"{name} is a link to a directory that holds it, and is left out.")
        elif ".git" not in target.relative_to(self.top).parts:
            yield from self._walk(name, target)

    def _name_of(self, target: Path) -> str | None:
        for name, place in self.places.items():
            if target.is_relative_to(place):
                return posixpath.normpath(f"{name}/{target.relative_to(place)}")
        return None


def _without_checksum(manifest: Path) -> Member:
    """The checksum is of FILES.json, which lists a collection from git in the order of the disk."""
    try:
        return json.dumps(
            {"collection_info": json.loads(manifest.read_bytes())["collection_info"], "format": 1}
        ).encode()
    except (ValueError, TypeError, KeyError):
        return manifest
