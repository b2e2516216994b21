"""Finds the variables that a role, or the repository around it, sets itself."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from keel.registry import files, uses
from keel.registry.files import InvalidRoleError

_SET_FACT = re.compile(r"(ansible\.(builtin|legacy)\.)?set_fact")
_INLINE_NAME = re.compile(r"(?:^|\s)(\w+)=(?!=)")


def read(role: Path) -> dict[str, str]:
    """Return each variable that the role sets above host vars, with its file. Ansible reports a broken file."""
    found: dict[str, str] = {}
    includes_vars = False
    for path in (*files.under(role / "tasks"), *files.under(role / "handlers")):
        with contextlib.suppress(OSError):
            text = path.read_text(errors="replace") if path.is_file() else ""
            includes_vars |= "include_vars" in text
            if "set_fact" in text:
                found |= dict.fromkeys(_facts_set(uses.parse(text)), str(path.relative_to(role)))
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


def _facts_set(tasks: object) -> Iterator[str]:
    for task in tasks if isinstance(tasks, list) else ():
        for key, value in task.items() if isinstance(task, dict) else ():
            if uses.HOLDS_TASKS.fullmatch(key):
                yield from _facts_set(value)
            elif _SET_FACT.fullmatch(key):
                names = value if isinstance(value, dict) else _INLINE_NAME.findall(str(value))
                yield from (name for name in names if name != "cacheable")
