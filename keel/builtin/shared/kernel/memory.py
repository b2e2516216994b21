"""What the kernel last showed for each value that a config keeps. It holds digests, since a value can be a Secret."""

from pathlib import Path

from keel.builtin.shared import records
from keel.state import revert_notes

_RECORD = ("kernel", "values")


class Memory:
    def __init__(self, root: Path) -> None:
        self._root = root
        stored = (records.load(root, *_RECORD) or {}).get("configs", {})
        self._configs: dict[str, dict[str, list[str]]] = stored
        self._changed = False

    def shows_as(self, place: str, wanted: str, shown: str) -> bool:
        return any(kept.get(place) == _digests(wanted, shown) for kept in self._configs.values())

    def knows(self, place: str, wanted: str) -> bool:
        return any(place in kept and kept[place][0] == revert_notes.digest(wanted) for kept in self._configs.values())

    def keepers(self, place: str, shown: str) -> set[str]:
        """Return the configs that left the file as it is shown."""
        digest = revert_notes.digest(shown)
        return {config for config, kept in self._configs.items() if place in kept and kept[place][1] == digest}

    def places(self) -> set[str]:
        return {place for kept in self._configs.values() for place in kept}

    def replace(self, config: str, values: dict[str, tuple[str, str]]) -> None:
        """`values` has what is wanted and what is shown, by place."""
        kept = {place: _digests(*pair) for place, pair in values.items()}
        self._changed |= kept != self._configs.get(config, {})
        self._configs[config] = kept

    def forget(self, place: str) -> None:
        for kept in self._configs.values():
            self._changed |= kept.pop(place, None) is not None

    def save(self) -> None:
        configs = {config: kept for config, kept in self._configs.items() if kept}
        if self._changed and configs:
            records.save(self._root, *_RECORD, configs=configs)
        elif self._changed:
            records.drop(self._root, *_RECORD)


def _digests(wanted: str, shown: str) -> list[str]:
    return [revert_notes.digest(wanted), revert_notes.digest(shown)]
