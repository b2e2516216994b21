"""When a window is open. Pure, and time is an argument."""

import zoneinfo
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

from keel.api.v1.maintenance import DAYS, Maintenance, Window

_MINUTE, _WEEK = timedelta(minutes=1), timedelta(days=7)


@dataclass(frozen=True)
class Opening:
    """A time in which work may begin. Either end may be open."""

    start: datetime | None = None
    not_after: datetime | None = None
    """The window's close, less rebootTimeout."""

    def includes(self, now: datetime) -> bool:
        return (self.start is None or self.start <= now) and (self.not_after is None or now < self.not_after)


class Calendar:
    """The present or next opening for each node. It is worked out once for each set of windows."""

    def __init__(self, settings: Maintenance, now: datetime) -> None:
        self._settings, self._now = settings, now
        self._known: dict[tuple[int, ...], Opening | None] = {}

    def opening(self, labels: Mapping[str, str]) -> Opening | None:
        """Return None if there are windows, and none selects the node."""
        if not (windows := self._settings.windows):
            return Opening()
        chosen = tuple(
            i for i, each in enumerate(windows) if not each.node_selector or each.node_selector.matches(labels)
        )
        if chosen not in self._known:
            self._known[chosen] = self._first(_joined(span for i in chosen for span in _spans(windows[i], self._now)))
        return self._known[chosen]

    def _first(self, spans: Iterable[tuple[datetime, datetime]]) -> Opening | None:
        openings = (Opening(start, close - self._settings.reboot_time) for start, close in spans)
        return next((each for each in openings if each.not_after and each.not_after > self._now), None)


def _spans(window: Window, now: datetime) -> list[tuple[datetime, datetime]]:
    """Return its openings and closes from a week before to a week after. Any earlier one closes earlier."""
    zone, length = zoneinfo.ZoneInfo(window.time_zone), min(window.length, 2 * _WEEK)
    today = now.astimezone(zone).date()
    days = (today + timedelta(days=offset) for offset in range(-8, 9))
    starts = (_instant(day, window.start, zone) for day in days if DAYS[day.weekday()] in (window.days or DAYS))
    return [(start, start + length) for start in starts]


def _instant(day: date, start: str, zone: zoneinfo.ZoneInfo) -> datetime:
    """A time that DST repeats counts at its first. One that it skips counts when the gap ends."""
    hour, minute = map(int, start.split(":"))
    wall = datetime.combine(day, time(hour, minute))
    while (instant := wall.replace(tzinfo=zone).astimezone(UTC)).astimezone(zone).replace(tzinfo=None) != wall:
        wall += _MINUTE
    return instant


def _joined(spans: Iterable[tuple[datetime, datetime]]) -> list[tuple[datetime, datetime]]:
    """Windows that touch or overlap are one."""
    joined: list[tuple[datetime, datetime]] = []
    for start, close in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], close)
        else:
            joined.append((start, close))
    return joined
