"""Finds the roles and collections that a role uses, so that no other bears on its version."""

import functools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from keel.parsing import yaml_reader
from keel.registry import collections, tasks, types, versions
from keel.registry.versions import RoleVersion, Tree

_ANY = "*"
_ROLES_DIRECTORY = re.compile(r"role_path\s*\|\s*dirname")
_PATH_TO_A_ROLE = re.compile(r"(?:\.\./|\broles/)(\{\{|\w[\w.-]*)")
_COLLECTION = re.compile(r"\b(?=([a-z]\w*\.[a-z]\w*))")
_KEY_OR_FILTER = re.compile(r"(?:(?<=\|)\s*|lookup\(.|\bwith_|\b(?=\w+[\"']?:(?:\s|$)))(\w+)")


def read(role: Path, roles_paths: Sequence[Path], name: str | None = None) -> RoleVersion:
    """Return the role's version. `name` is the full one of a role in a collection."""
    name = name or role.name
    trees, names = {name: Tree.read(role)}, [name]
    plain_files = set()
    for user in names:
        for path in _roles_named(set(_named_in(trees[user])), roles_paths):
            if path.name not in trees:
                trees[path.name] = Tree.read(path)
                names.append(path.name)
                plain_files |= {path.name} if os.path.isfile(path) else set()
    digests = [(each, tree.digest) for each, tree in trees.items()] + list(_collections(name, trees.values()))
    in_place = plain_files | ({name} if name != role.name else set())
    added = {each: tree for each, tree in trees.items() if each not in in_place and not types.is_built_in(tree.path)}
    return RoleVersion(name, added, versions.digest_of_pairs(digests))


def _roles_named(names: set[str], roles_paths: Sequence[Path]) -> Iterator[Path]:
    for directory in roles_paths:
        found = directory.glob("[!.]*") if _ANY in names else (directory / name for name in names)
        yield from sorted(filter(os.path.exists, found))


def _named_in(tree: Tree) -> Iterator[str]:
    """Yield what may be a name in a roles path. A name that only Ansible can work out may be any."""
    for file, text in tree.texts():
        names = _PATH_TO_A_ROLE.findall(text)
        if _ROLES_DIRECTORY.search(text):
            yield _ANY
        if "/meta/main" in f"/{file}":
            names += tasks.dependencies(_parse(text))
        elif versions.is_code(file) and ("include_role" in text or "import_role" in text):
            names += _included(text)
        for name in names:  # A role can be in a directory of a roles path, as group/inner is.
            yield from (_ANY if "{{" in part else part for part in name.split("/") if part not in ("", ".", ".."))


@functools.lru_cache(maxsize=256)
def _parse(text: str) -> object:
    try:
        return yaml_reader.load(text, yaml_reader.Text)
    except yaml_reader.YAMLError:  # Ansible says what is wrong with it.
        return None


@functools.lru_cache(maxsize=256)
def _included(text: str) -> tuple[str, ...]:
    try:
        return tuple(filter(None, (task.included_role for task in tasks.parse(text))))
    except yaml_reader.YAMLError:
        return ()


def _collections(role_name: str, trees: Iterable[Tree]) -> Iterator[tuple[str, str]]:
    """Yield the name and digest of each collection that these name, and of those that it depends on."""
    installed = collections.installed()
    texts = [collections.of_role(role_name) or "", *(text for tree in trees for _, text in tree.texts())]
    found: set[str] = set()
    for text in texts:
        moved = (collections.redirects().get(word) for word in set(_KEY_OR_FILTER.findall(text)))
        for name in {*_COLLECTION.findall(text), *filter(None, moved)} & installed.keys() - found:
            found.add(name)
            # One that ansible-galaxy installed can be large. Its manifest has its files' checksum, and its needs.
            if (manifest := installed[name] / "MANIFEST.json").is_file():
                texts.append(manifest.read_text(errors="replace"))
                yield name, versions.digest_of({name: manifest})
            else:
                tree = Tree.read(installed[name])
                texts += [each for _, each in tree.texts()]
                yield name, tree.digest
