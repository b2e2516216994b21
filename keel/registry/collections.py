"""The collections that Ansible will find, and the roles in them."""

import functools
import importlib.util
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

_PACKAGE = "ansible_collections"
_ROLE_NAME = re.compile(r"([A-Za-z_]\w*\.[A-Za-z_]\w*)\.(\w+(?:\.\w+)*)", re.ASCII)
_REDIRECT = re.compile(r"(\w+):\n\s+redirect: (?:ansible_collections\.)?(\w+\.\w+)")
_UNRESOLVED = re.compile(
    r"(?:resolve module/action|No (?:filter|test) named|[Tt]he role|lookup plugin|Cannot resolve) ['\"]?([\w.]+)"
)
_IN_THE_EXTRA = ("ansible.posix", "ansible.utils", "community.crypto", "community.general")
ALWAYS_THERE = ("ansible.builtin", "ansible.legacy", "keel.host")


def configured() -> tuple[Path, ...]:
    paths = os.environ.get("ANSIBLE_COLLECTIONS_PATH", "").split(os.pathsep)
    return tuple(Path(each).expanduser().absolute() for each in paths if each)


def installed(first: Sequence[Path] = ()) -> dict[str, Path]:
    """Return the collections in `first`, on the collections path and among Python's packages."""
    return found_in((*first, *configured(), *map(Path, filter(os.path.isabs, sys.path))))


def found_in(paths: Sequence[Path]) -> dict[str, Path]:
    """Return the collections by name. Of two with one name, Ansible takes the first."""
    tops = (path if path.name == _PACKAGE else path / _PACKAGE for path in reversed(paths))
    found = (each for top in tops for each in top.glob("*/*") if each.parent.name.isidentifier() and each.is_dir())
    return {f"{each.parent.name}.{each.name}": each for each in found if each.name.isidentifier()}


def of_role(name: str) -> str | None:
    """Return the collection that a role's full name begins with, if it is a full name."""
    return match[1] if (match := _ROLE_NAME.fullmatch(name)) else None


def find_role(name: str, collections: Mapping[str, Path]) -> Path | None:
    match = _ROLE_NAME.fullmatch(name)
    if not match or match[1] not in collections:
        return None
    role = collections[match[1]].joinpath("roles", *match[2].split("."))
    return role if os.path.isdir(role) else None


def role_names(collections: Mapping[str, Path]) -> Iterator[str]:
    names = (f"{name}.{role.name}" for name, path in collections.items() for role in path.glob("roles/*/"))
    return filter(of_role, names)


def how_to_add(collection: str) -> str:
    if collection in _IN_THE_EXTRA:
        return f"Add {collection} with Keel's extra (pip install '.[collections]'), or use Keel's image, which has it."
    return (
        f"Name {collection} in the requirements.yml of a bundle (keel bundle build), "
        "or install it on the agent's ANSIBLE_COLLECTIONS_PATH."
    )


def missing_from(message: str, first: Sequence[Path]) -> str | None:
    """Return the collection for lack of which Ansible has failed with this message, if that is the cause."""
    if not (match := _UNRESOLVED.search(message)):
        return None
    name = match[1].removeprefix("ansible.builtin.").removeprefix("ansible.legacy.")
    collection = of_role(name) or redirects().get(name)
    return None if collection in (*ALWAYS_THERE, *installed(first)) else collection


@functools.cache
def redirects() -> Mapping[str, str]:
    """Return the collection that Ansible takes each short name from, such as ansible.posix for sysctl."""
    routing = (ansible_package() / "config/ansible_builtin_runtime.yml").read_text()
    sections = re.findall(r"^  (?:modules|filter|lookup):\n(?:(?:    .*)?\n)+", routing, re.MULTILINE)
    return dict(_REDIRECT.findall("".join(sections)))


def ansible_package() -> Path:
    spec = importlib.util.find_spec("ansible")
    assert spec
    assert spec.origin
    return Path(spec.origin).parent
