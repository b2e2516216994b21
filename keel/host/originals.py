"""What each config found on the host before it first changed it."""

from collections.abc import Collection, Mapping
from pathlib import Path


class Originals:
    def __init__(self, state_dir: Path) -> None:
        self._directory = state_dir / "originals"

    def has(self, key: str) -> bool:
        """Return whether anything is recorded for this namespace/name."""
        return key in self.configs()

    def configs(self) -> list[str]:
        return sorted(path.stem.replace("_", "/") for path in self._directory.glob("*.json"))

    def release(self, key: str, heirs: Mapping[str, Collection[str]]) -> None:
        """Forget a config that is gone. `heirs` has the paths that each live config claims. Hold the lock."""
        (self._directory / f"{key.replace('/', '_')}.json").unlink(missing_ok=True)
