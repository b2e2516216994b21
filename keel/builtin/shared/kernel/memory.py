"""What the kernel last showed for each value that a config keeps. It holds digests, since a value can be a Secret."""

from pathlib import Path

from keel.builtin.shared import records
from keel.state import revert_notes

_RECORD = ("kernel", "values")


class Memory:
    def __init__(self, root: Path) -> None:
        self._root = root
        stored = records.load(root, *_RECORD) or {}
        self._configs: dict[str, dict[str, list[str]]] = stored.get("configs", {})
        self._refused: dict[str, dict[str, list[str]]] = stored.get("refused", {})
        self._changed = False

    def shows_as(self, path: str, wanted: str, shown: str) -> bool:
        return any(kept.get(path) == _digests(wanted, shown) for kept in self._configs.values())

    def was_refused(self, path: str, wanted: str, shown: str) -> bool:
        return any(refused.get(path) == _digests(wanted, shown) for refused in self._refused.values())

    def knows(self, path: str, wanted: str) -> bool:
        return any(path in kept and kept[path][0] == revert_notes.digest(wanted) for kept in self._configs.values())

    def keepers(self, path: str, shown: str) -> set[str]:
        """Return the configs that left the file as it is shown."""
        digest = revert_notes.digest(shown)
        return {config for config, kept in self._configs.items() if path in kept and kept[path][1] == digest}

    def paths(self) -> set[str]:
        return {path for kept in self._configs.values() for path in kept}

    def replace(self, config: str, held: dict[str, tuple[str, str]], refused: dict[str, tuple[str, str]]) -> None:
        """Both have what is wanted and what is shown, by path."""
        for by_config, values in ((self._configs, held), (self._refused, refused)):
            kept = {path: _digests(*pair) for path, pair in values.items()}
            self._changed |= kept != by_config.get(config, {})
            by_config[config] = kept

    def forget(self, path: str) -> None:
        for kept in (*self._configs.values(), *self._refused.values()):
            self._changed |= kept.pop(path, None) is not None

    def save(self) -> None:
        configs = {config: kept for config, kept in self._configs.items() if kept}
        refused = {config: each for config, each in self._refused.items() if each}
        if self._changed and (configs or refused):
            records.save(self._root, *_RECORD, configs=configs, refused=refused)
        elif self._changed:
            records.drop(self._root, *_RECORD)


def _digests(wanted: str, shown: str) -> list[str]:
    return [revert_notes.digest(wanted), revert_notes.digest(shown)]
