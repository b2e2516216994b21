"""Waiting for several configs at once, as `keel status --watch` does for one."""

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import timedelta

from keel.cli import tables
from keel.errors import KeelError
from keel.fleet import lookup
from keel.fleet.status import model, poll
from keel.fleet.status.model import ConfigStatus
from keel.fleet.status.poll import Poller


def wait(
    reader: Poller,
    configs: Sequence[ConfigStatus],
    timeout: timedelta | None,
    output_format: str,
    draw: Callable[[Sequence[ConfigStatus]], None],
) -> tuple[list[ConfigStatus], list[ConfigStatus]]:
    """Wait until all are applied or one has failed. Return the last readings of those left, and of those reverted."""
    if blind := [each.ref.key for each in configs if not each.can_finish]:
        message = f"Cannot tell when every node has {lookup.some(blind)}. Ask for the rights that are named above."
        raise KeelError(reason="Forbidden", message=message)
    last_seen: dict[str, ConfigStatus] = {}
    latest = list(configs)
    with tables.Waiting(tables.count(len(configs), "config"), output_format) as waiting:
        for latest in poll.poll(list(configs), reader.again_each, timeout, waiting.warn):
            last_seen |= {each.ref.key: each for each in latest}
            totals = Counter(model.count(()))
            for each in latest:
                totals.update(each.counts)
            waiting.show_totals(totals, functools.partial(draw, latest))
            results = {each.result for each in latest}
            if "failed" in results or None not in results:
                break
    left = {each.ref.key for each in latest}
    return latest, [each for key, each in last_seen.items() if key not in left]
