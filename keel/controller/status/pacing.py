"""When a status is written in reports mode, where a revision gets about ten writes. Pure, and time is an argument."""

from dataclasses import dataclass

from keel.api.v1.status import NodeConfigStatus

_STAGES = 5
_PAUSE_GROWS_BY = 3
_MOST_PAUSES = 5
_LONGEST_WHILE_RECONCILING = 3600.0
_LONGEST_AT_REST = 60.0
# Every agent is sent each write. Writes of progress send the whole fleet about this many events a second.
_EVENTS_A_SECOND = 250
_UNDER_WAY = ("Progressing", "RollingOut", "BudgetFull")


@dataclass
class Pace:
    """Delays a write of counts alone until they stop changing, and for longer each time."""

    interval: float
    revision: str | None = None
    stage: int = 0
    lesser_writes: int = 0
    latest: object = None
    changed_at: float = 0
    unwritten_since: float | None = None
    written_at: float = float("-inf")

    def due(self, found: NodeConfigStatus, previous: NodeConfigStatus, content: object, now: float) -> float:
        """Return when to write `content`, which goes with the status `found` and differs from what is stored."""
        if content != self.latest:
            self.latest, self.changed_at = content, now
        if self.unwritten_since is None:
            self.unwritten_since = now
        if _condition(found) != _condition(previous):
            return now
        spacing = (found.summary.matched if found.summary else 0) // _EVENTS_A_SECOND
        earliest = self.written_at + spacing
        if self._has_advanced(found, previous):
            return max(now, earliest)
        # A node that never answers keeps it reconciling for good.
        longest = _LONGEST_WHILE_RECONCILING if _is_reconciling(found) and _stage(found) < _STAGES else _LONGEST_AT_REST
        pause = min(max(self.interval, spacing) * _PAUSE_GROWS_BY ** min(self.lesser_writes, 20), longest)
        return max(min(self.changed_at + pause, self.unwritten_since + pause * _MOST_PAUSES), earliest)

    def written(self, found: NodeConfigStatus, previous: NodeConfigStatus, now: float) -> None:
        if found.revision != self.revision:
            self.revision, self.stage, self.lesser_writes = found.revision, 0, 0
        elif _is_reconciling(found) != _is_reconciling(previous):
            self.lesser_writes = 0
        elif _condition(found) == _condition(previous) and _stage(found) <= self.stage:
            self.lesser_writes += 1
        self.stage, self.written_at = max(self.stage, _stage(found)), now
        self.reset()

    def reset(self) -> None:
        """End the present wait, since nothing is left to write."""
        self.latest = self.unwritten_since = None

    def _has_advanced(self, found: NodeConfigStatus, previous: NodeConfigStatus) -> bool:
        reached = max(self.stage if found.revision == self.revision else 0, _stage(previous))
        return _stage(found) > reached


def _is_reconciling(of: NodeConfigStatus) -> bool:
    return any((each.type, each.status) == ("Reconciling", "True") for each in of.conditions)


def _condition(of: NodeConfigStatus) -> object:
    """Return the conditions to compare. The reasons in _UNDER_WAY count as one, since a rollout alternates them."""
    return [(each.status, "" if each.reason in _UNDER_WAY else each.reason) for each in of.conditions]


def _stage(of: NodeConfigStatus) -> int:
    """Count the fifths of the nodes that have run, and one more once only stragglers are left."""
    if not (of.summary and of.summary.matched):
        return 0
    matched, waiting = of.summary.matched, of.summary.waiting
    return (matched - waiting) * _STAGES // matched + (waiting * 100 <= matched)
