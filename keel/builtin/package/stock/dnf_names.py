"""How tasks and dnf's own output name packages."""

import fnmatch
import re
from collections.abc import Iterator

from keel.builtin.package import model, rpm
from keel.builtin.package.model import Package, Wanted
from keel.builtin.shared.params import invalid

_RANGE = re.compile(r"([^\s<>=]+)\s*(<=|>=|==|[<>=])\s*([^\s<>=]+)")
# A long name may have the rest of its row on the next line.
_ROW = re.compile(r"(?m)^(?:(\S.*):$| (\S+)\s+(\w+)\s+(\d\S*-\S+))")


def spelled_for_dnf(item: str) -> str:
    if not item.startswith("-") and item.isprintable():
        if is_file(item) or item.startswith(("@", "/")):
            return item
        if match := _RANGE.fullmatch(item):
            name, comparison, version = match.groups()
            return rpm.nevra(Wanted(name, version)) if item == f"{name}={version}" else f"{name} {comparison} {version}"
        if not re.search(r"[\s<>=]", item):
            return rpm.nevra(Wanted(item)) if re.fullmatch(r"[\w.+-]+:[a-z]\w+", item) else item
    raise invalid(f"{item[:80]!r} is not a package. Give several as a list, or with commas between them.")


def is_file(item: str) -> bool:
    return "://" in item or item.endswith(".rpm")


def _architecture(package: Package) -> str:
    return min(package.aliases)[len(package.name) + 1 :]


def nevra_of(package: Package) -> str:
    return f"{package.name}-{package.version}.{_architecture(package)}"


def is_spelled(package: Package, item: str) -> bool:
    epoch, rest = model.split_epoch(package.version)
    versions = (rest, rest.rpartition("-")[0])
    stems = [package.name, *(f"{package.name}-{prefix}{each}" for prefix in ("", f"{epoch}:") for each in versions)]
    stems.append(f"{epoch}:{package.name}-{rest}")
    return any(fnmatch.fnmatchcase(stem + end, item) for stem in stems for end in ("", f".{_architecture(package)}"))


def rows_of(table: str) -> Iterator[tuple[str, Package]]:
    """Yield the packages of a transaction's table, each with its heading."""
    heading = ""
    for title, name, architecture, version in _ROW.findall(table.partition("Transaction Summary")[0]):
        heading = title or heading
        if name and heading and not heading.startswith("Skipping"):
            yield heading, rpm.package(name, architecture, version)
