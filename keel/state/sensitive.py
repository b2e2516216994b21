"""The paths that have held a Secret. They outlast the config that wrote them, as its files do."""

from collections.abc import Iterable
from pathlib import Path

from keel.state import store

_FORMAT = store.Format(1, lambda fields: set(map(str, fields["paths"])))


class SensitivePaths:
    def __init__(self, state_dir: Path) -> None:
        self._file = state_dir / "sensitive-paths.json"

    def add(self, paths: Iterable[str]) -> None:
        """The caller holds the lock. An unreadable file stays, and so goes on hiding everything."""
        known = self._read()
        if known is not None and (new := set(paths) - known):
            _FORMAT.write(self._file, {"paths": sorted(known | new)})

    def discard(self, path: str) -> None:
        """Note that a revert has put back what was there before any Secret."""
        if (known := self._read()) and path in known:
            _FORMAT.write(self._file, {"paths": sorted(known - {path})})

    def matches(self, paths: Iterable[str], text: str) -> bool:
        """Return whether one is among `paths` or named in `text`. If that cannot be told, one may be."""
        known = self._read()
        return known is None or not known.isdisjoint(paths) or any(path in text for path in known)

    def _read(self) -> set[str] | None:
        try:
            return _FORMAT.read(self._file) or set()
        except store.UnreadableError:
            return None
