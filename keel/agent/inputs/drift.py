"""driftPolicy: Immediate. Tells drift from Keel's own writes, and backs off from another writer."""

import contextlib
import time
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from keel.errors import KeelError
from keel.host import footprint
from keel.host.changes import ChangeWatcher
from keel.reconcile.outcome import Outcome
from keel.reconcile.select import decide
from keel.schedule import Schedule
from keel.state.journal import Journal

FREE_REPAIRS = 5
QUIET_SECONDS = 120
_DEBOUNCE = timedelta(milliseconds=20)  # One save is several events.


@dataclass
class Streak:
    """Repairs that each had to follow the last within QUIET_SECONDS."""

    repairs: int = 0
    last_at: float = float("-inf")
    held_until: float | None = None

    def delay(self, now: float) -> float:
        """Return the seconds until drift that is seen now may be repaired."""
        if self.held_until is None:
            if now - self.last_at > QUIET_SECONDS:
                self.repairs = 0
            self.held_until = now + decide.backoff(max(0, self.repairs + 1 - FREE_REPAIRS)).total_seconds()
        return max(0, self.held_until - now)

    def end_hold(self, now: float, *, repaired: bool) -> None:
        if repaired and self.held_until is not None:
            self.repairs, self.last_at = self.repairs + 1, now
        self.held_until = None


class Drift:
    """Watches each config's paths, and says when to repair them. Only `watcher.run` is for another thread."""

    def __init__(self, root: Path, journal: Journal, schedule: Schedule) -> None:
        self.watcher = ChangeWatcher(root, self._suspect)
        self._root = root
        self._journal = journal
        self._schedule = schedule
        self._paths: dict[str, tuple[str, ...]] = {}
        self._suspects: set[str] = set()
        self._streaks: dict[str, Streak] = {}

    def follow(self, key: str, paths: tuple[str, ...]) -> None:
        if paths == self._paths.get(key, ()):
            return
        if paths:
            self._paths[key] = paths
            self._suspect(key)  # `delay` starts the watch, and then sees what happened before it.
        else:
            del self._paths[key]
            self._streaks.pop(key, None)
            self.watcher.follow(key, ())
            self._suspects.discard(key)

    def delay(self, key: str) -> timedelta | None:
        """Return the wait before the config's drift is repaired, or None if it has none."""
        streak = self._streaks.get(key)
        if not ((streak and streak.held_until is not None) or self._has_drifted(key)):
            return None
        return timedelta(seconds=self._streaks.setdefault(key, Streak()).delay(time.monotonic()))

    def after_run(self, key: str, outcome: Outcome) -> None:
        """End the wait for a repair, and count it unless the run found nothing to do and the paths are at rest."""
        if (streak := self._streaks.get(key)) and streak.held_until is not None:
            repaired = outcome.changed or outcome.result == "error" or self._differs(key)
            streak.end_hold(time.monotonic(), repaired=repaired)

    def _has_drifted(self, key: str) -> bool:
        if key not in self._suspects:
            return False
        self._suspects.discard(key)
        self.watcher.follow(key, self._paths.get(key, ()))
        return key in self._paths and self._differs(key)

    def _differs(self, key: str) -> bool:
        with contextlib.suppress(KeelError):
            record = self._journal.read(key)
            if seen := [each.observed for each in (record.with_steps if record else ()) if each.observed]:
                return not all(footprint.is_unchanged(self._root, each.digests) for each in seen)
        return True

    def _suspect(self, key: str) -> None:
        self._suspects.add(key)
        self._schedule.add(key, _DEBOUNCE)
