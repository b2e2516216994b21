"""Finds the variables that a role, or the repository around it, sets itself."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from keel.parsing import yaml_reader
from keel.registry import files, tasks
from keel.registry.files import InvalidRoleError


def read(role: Path) -> dict[str, str]:
    """Return each variable that the role sets above host vars, with its file. Ansible reports a broken file."""
    found: dict[str, str] = {}
    includes_vars = False
    for path in tasks.files_of(role):
        with contextlib.suppress(OSError, yaml_reader.YAMLError):
            text = path.read_text(errors="replace")
            includes_vars |= "include_vars" in text
            if "set_fact" in text:
                found |= dict.fromkeys(_facts_set(text), str(path.relative_to(role)))
    for path in files.under(role / "vars") if includes_vars else files.main_files(role / "vars"):
        found |= dict.fromkeys(_names_in(path), str(path.relative_to(role)))
    return found


def always_set(role: Path) -> set[str]:
    """Return the variables that have a value as soon as the role starts."""
    return {name for path in files.main_files(role / "vars") for name in _names_in(path)}


def in_inventory(repository: Path) -> frozenset[str]:
    """Return the variables that a repository's group_vars and host_vars give to any host."""
    paths = (path for name in ("group_vars", "host_vars") for path in repository.glob(f"{name}/**/*"))
    return frozenset(name for path in paths for name in _names_in(path))


def _names_in(path: Path) -> list[str]:
    try:
        return list(map(str, files.read(path)))
    except InvalidRoleError:
        return []


def _facts_set(text: str) -> Iterator[str]:
    for task in tasks.parse(text):
        if task.action.rpartition(".")[2] == "set_fact":
            yield from task.arguments.keys() - {"cacheable"}
