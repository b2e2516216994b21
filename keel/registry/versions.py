"""A role's files as they were at one moment. A mounted ConfigMap can be replaced at any other."""

import contextlib
import hashlib
import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

_MOST_HELD_OF_A_FILE = 256 << 10
_MOST_HELD_OF_A_ROLE = 4 << 20
_MOST_HELD_OF_CODE = 16 << 20
_CODE = re.compile(r"(?!files/|templates/)((.*/)?(tasks|handlers|meta)/.*|.*\.ya?ml)", re.DOTALL)
_CONFIGMAP_LINK = "..data/"


@dataclass(frozen=True)
class File:
    name: str
    """Relative to the tree's top."""
    mode: int
    digest: str
    content: bytes | None = field(repr=False, compare=False)
    """None for one that is too large to hold, or cannot be read."""
    modified: float = field(default=0, compare=False)


@dataclass(frozen=True)
class Tree:
    """A directory, or a single file. What its links lead to is among its files."""

    path: Path
    files: tuple[File, ...]
    directories: tuple[str, ...]
    links: Mapping[str, str]
    """Each link's target, leaving out the links that a mounted ConfigMap is made of."""

    @classmethod
    def read(cls, top: Path) -> Self:
        files, directories, links, room = [], [], {}, _MOST_HELD_OF_A_ROLE
        for name, path in _entries(top):
            if os.path.islink(path) and not (target := os.readlink(path)).startswith(_CONFIGMAP_LINK):
                links[name] = target
            if os.path.isdir(path):
                directories.append(name)
            elif is_code(name):  # It says which other roles are used.
                files.append(_read_file(name, path, _MOST_HELD_OF_CODE))
            else:
                files.append(_read_file(name, path, min(room, _MOST_HELD_OF_A_FILE)))
                room -= len(files[-1].content or b"")
        return cls(Path(os.path.realpath(top)), tuple(files), tuple(directories), links)

    @property
    def digest(self) -> str:
        """Return a digest of the names and contents, which is the same wherever the directory is."""
        # A directory's files are listed under one name only, so its other names count by where they lead.
        aliases = [(name, to) for name, to in self.links.items() if name in self.directories and not os.path.isabs(to)]
        return digest_of_pairs([*((each.name, each.digest) for each in self.files), *aliases])

    def texts(self) -> Iterator[tuple[str, str]]:
        return ((each.name, each.content.decode(errors="replace")) for each in self.files if each.content)


@dataclass(frozen=True)
class Bundle:
    """An unpacked bundle. Nothing in it changes, so its roles run where they are."""

    path: Path
    digest: str

    def with_own_paths(self, text: str) -> str:
        """Name its files as the repository does."""
        return text.replace(f"{os.path.realpath(self.path)}/", "").replace(f"{self.path}/", "")


@dataclass(frozen=True)
class RoleVersion:
    name: str
    """What Ansible finds the role by."""
    roles: Mapping[str, Tree]
    """The role, and the added roles that it uses, by name. Those in a collection or a bundle are left out."""
    digest: str
    """Of those, and of the built-in roles, the collections and the bundle that they use."""
    bundle: Bundle | None = None


def is_code(name: str) -> bool:
    """Return whether Ansible may read tasks or dependencies from a role's file."""
    return bool(_CODE.fullmatch(name))


def digest_of(paths: Mapping[str, Path]) -> str:
    """Return a digest of files and directories. It holds their names here, and not their paths."""
    return digest_of_pairs(
        (f"{name}/{below}", _read_file(below, path, 0).digest)
        for name, top in paths.items()
        for below, path in _entries(top)
    )


def digest_of_pairs(pairs: Iterable[tuple[str, str]]) -> str:
    return hashlib.sha256(repr(sorted(pairs)).encode()).hexdigest()


def _entries(top: Path) -> Iterator[tuple[str, str]]:
    """Yield each entry's relative name and path. Links are followed, but no directory is entered twice."""
    if os.path.isfile(top):
        yield top.name, str(top)
    entered, real_top = set(), os.path.realpath(top)
    for parent, directories, names in os.walk(top, followlinks=True):
        real = os.path.realpath(parent)
        is_linked = real != real_top + parent.removeprefix(str(top))
        if real in entered or (is_linked and _has_another_name(Path(parent), Path(real), top)):
            directories.clear()
            continue
        entered.add(real)
        kept = (name for name in directories if _is_read(name))
        # Links go last, so that a directory is entered under its own name.
        directories[:] = sorted(kept, key=lambda name: (os.path.islink(os.path.join(parent, name)), name))
        for name in (*directories, *sorted(names)):
            path = os.path.join(parent, name)
            yield path[len(str(top)) + 1 :], path


def _has_another_name(directory: Path, real: Path, top: Path) -> bool:
    """Tell whether a link has led to a directory that the walk also reaches without one."""
    if not real.is_relative_to(real_top := os.path.realpath(top)):
        return False
    own = real.relative_to(real_top)
    return own != directory.relative_to(top) and all(map(_is_read, own.parts))


def _is_read(directory: str) -> bool:
    return directory not in (".git", "__pycache__") and directory[:2] != ".."


def _read_file(name: str, path: str, most_held: int) -> File:
    with contextlib.suppress(OSError):
        if stat.S_ISREG((found := os.stat(path)).st_mode):
            with open(path, "rb") as file:
                content = file.read() if found.st_size <= most_held else None
                digest = hashlib.file_digest(file, "sha256") if content is None else hashlib.sha256(content)
            return File(name, stat.S_IMODE(found.st_mode), digest.hexdigest(), content, found.st_mtime)
    return File(name, 0, "", None)
