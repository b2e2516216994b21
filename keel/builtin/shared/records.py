"""Small records on the host, of what one run must tell the next."""

from pathlib import Path
from typing import Any

from keel.builtin.shared import files
from keel.host import paths
from keel.state import store

_FORMAT = store.Format(1, dict)


def load(root: Path, kind: str, name: str) -> dict[str, Any] | None:
    """Return None if there is no record. One that is damaged, or of another version, is empty."""
    if (text := files.read(root, _path(kind, name), any_size=True)) is None:
        return None
    try:
        return _FORMAT.decode(text)
    except store.UnreadableError:
        return {}


def names(root: Path, kind: str) -> list[str]:
    return sorted(file.stem for file in paths.resolve(root, _path(kind, "any")).parent.glob("*.json"))


def save(root: Path, kind: str, name: str, **fields: object) -> None:
    files.ensure(root, _path(kind, name), _FORMAT.encode(fields), mode=0o600)


def drop(root: Path, kind: str, name: str) -> None:
    files.ensure(root, _path(kind, name), None)


def _path(kind: str, name: str) -> str:
    return f"/var/lib/keel/types/{kind}/{name}.json"
