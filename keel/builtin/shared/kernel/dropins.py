"""Directories such as sysctl.d: files count in the order of their names, and /etc hides the same name elsewhere."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from keel.errors import KeelError
from keel.host import paths

_PREFIX = "zz-keel-"  # After the numbered files, and after those that are named for a package.
_FIRST_PREFIX = "00-keel-"
_PARENTS = ("/etc", "/run", "/usr/local/lib", "/usr/lib", "/lib")


def own_path(directory: str, config: str) -> str:
    """Return the file of a config, given as namespace/name. Neither part can hold an underscore."""
    return f"/etc/{directory}/{_PREFIX}{config.replace('/', '_')}.conf"


def first_path(directory: str, config: str) -> str:
    """Return the config's file for lines of which the first counts."""
    return own_path(directory, config).replace(_PREFIX, _FIRST_PREFIX, 1)


def owner(path: str) -> str | None:
    match = re.fullmatch(rf"(?:{_PREFIX}|{_FIRST_PREFIX})(.*)\.conf", os.path.basename(path))
    return match[1].replace("_", "/") if match else None


def content(config: str, lines: Sequence[str]) -> bytes | None:
    if not lines:
        return None
    return "".join(f"{line}\n" for line in (f"# Keel writes this file for the NodeConfig {config}.", *lines)).encode()


def directories(root: Path, directory: str) -> list[str]:
    return [path for parent in _PARENTS if paths.is_directory(root, path := f"{parent}/{directory}")]


def all_files(root: Path, directory: str) -> list[str]:
    found: dict[str, str] = {}
    for path in directories(root, directory):
        for name in os.listdir(paths.resolve(root, path)):
            found.setdefault(name, f"{path}/{name}")
    return [found[name] for name in sorted(found) if name.endswith(".conf") and not name.startswith(".")]


def others(root: Path, directory: str, config: str) -> list[str]:
    own = own_path(directory, config), first_path(directory, config)
    return [path for path in all_files(root, directory) if path not in own]


def lines(text: str | None) -> Iterator[str]:
    stripped = (line.strip(" \t\r") for line in (text or "").split("\n"))
    return (line for line in stripped if line.strip() and line[0] not in "#;")


def conflict(path: str, does: str) -> KeelError:
    message = f"The NodeConfig {owner(path)} {does}. Leave that to one of the two; if it is deleted, remove {path}."
    return KeelError(reason="Conflict", message=message)
