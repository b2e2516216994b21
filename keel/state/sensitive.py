"""The paths that have held a Secret. They outlast the config that wrote them, as its files do."""

import json
from collections.abc import Iterable
from pathlib import Path

from keel.state import directory as state_directory

_VERSION = 1


class SensitivePaths:
    def __init__(self, state_dir: Path) -> None:
        self._file = state_dir / "sensitive-paths.json"

    def add(self, paths: Iterable[str]) -> None:
        """The caller holds the lock. An unreadable file stays, and so goes on hiding everything."""
        known = self._read()
        if known is not None and (new := set(paths) - known):
            state_directory.write(self._file, json.dumps({"version": _VERSION, "paths": sorted(known | new)}).encode())

    def discard(self, path: str) -> None:
        """Note that a revert has put back what was there before any Secret."""
        if (known := self._read()) and path in known:
            state_directory.write(
                self._file, json.dumps({"version": _VERSION, "paths": sorted(known - {path})}).encode()
            )

    def matches(self, paths: Iterable[str], text: str) -> bool:
        """Return whether one is among `paths` or named in `text`. If that cannot be told, one may be."""
        known = self._read()
        return known is None or not known.isdisjoint(paths) or any(path in text for path in known)

    def _read(self) -> set[str] | None:
        try:
            stored = json.loads(self._file.read_bytes())
            return set(map(str, stored["paths"])) if stored["version"] == _VERSION else None
        except (FileNotFoundError, NotADirectoryError):
            return set()
        except (OSError, ValueError, TypeError, KeyError):
            return None
