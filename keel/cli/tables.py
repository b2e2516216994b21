"""How the status of configs and nodes is shown."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Self

from keel.api.v1 import status
from keel.cli import cluster, layout, live, output
from keel.cli.progress import ProgressLine
from keel.fleet import lookup
from keel.fleet.status import model
from keel.fleet.status.model import ConfigStatus, NodeStatus

_COLOURS = {"applied": "green", "failed": "red", "stalled": "red", "drifted": "yellow"}
_BAR_WIDTH = 24
_UNITS = (("d", 86400), ("h", 3600), ("m", 60))


def table(heads: Sequence[str], rows: Sequence[Sequence[str]], states: Sequence[str]) -> None:
    """Print aligned columns. Each row's first cell takes the colour of its state.

    A pipe gets one line a row. A terminal gets a table that fits it, in which a last column MESSAGE wraps.
    """
    if width := output.width():
        blocks = layout.table(heads, [[status.one_line(cell) for cell in row] for row in rows], width)
        for (line, *more), state in zip(blocks, ["", *states], strict=True):
            first, _, others = line.partition(" ")
            output.result(others or first, label=first if others else "", colour=_COLOURS.get(state))
            for each in more:
                output.result(each)
        return
    widths = [max(map(len, column)) + 2 for column in zip(heads, *rows, strict=True)]
    for row, state in zip([heads, *rows], ["", *states], strict=True):
        first, *rest = (status.one_line(cell).ljust(width) for cell, width in zip(row, widths, strict=True))
        output.result(" ".join(rest).rstrip(), label=first, colour=_COLOURS.get(state))


def nodes(shown: Sequence[NodeStatus]) -> None:
    rows = [[each.name, each.label, each.shown_reason or "-", age(each.last_run_time), each.message] for each in shown]
    heads = ["NODE", "STATE", "REASON", "LAST-RUN", "MESSAGE"]
    if any(each.step for each in shown):
        heads.insert(-1, "STEP")
        for row, each in zip(rows, shown, strict=True):
            row.insert(-1, each.step or "-")
    if any(each.roles for each in shown):
        heads.insert(-1, "ROLE")
        for row, each in zip(rows, shown, strict=True):
            row.insert(-1, each.roles.get("roleDigest", "-"))
    table(heads, rows, [each.state for each in shown])


def age(time: datetime | None) -> str:
    if time is None:
        return "-"
    seconds = max(0, int((datetime.now(UTC) - time).total_seconds()))
    return next((f"{seconds // size}{unit}" for unit, size in _UNITS if seconds >= 2 * size), f"{seconds}s")


def count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"


def tally(config: ConfigStatus) -> str:
    return _in_words(config.counts, _verb(config))


def _verb(config: ConfigStatus) -> str:
    return "reverted" if config.reverting else "applied"


def _in_words(counts: Mapping[str, int], verb: str) -> str:
    others = [f"{number} {state}" for state, number in counts.items() if number and state != "applied"]
    return ", ".join([f"{counts['applied']} of {sum(counts.values())} {verb}", *others])


def rollout_of(config: ConfigStatus) -> str:
    """Return what an unfinished rollout waits for, else nothing."""
    if config.rollout is None or config.result == "applied" or config.audit:
        return ""
    is_counted = config.knows_nodes and config.knows_entries and config.revision is not None
    if is_counted and config.rollout.seen and not config.rollout.stalled:  # The controller's count may be older.
        return status.one_line(config.rollout.without_tally)
    return status.one_line(config.rollout.describe())


def point_to_logs(config: ConfigStatus, shown: Sequence[NodeStatus]) -> None:
    if failed := next((each for each in shown if each.state == "failed" and each.entry), None):
        arguments = f"{config.ref.name} -n {config.ref.namespace} --node {failed.name}"
        output.note(f"Read a failure in full with: {cluster.program()} logs {arguments}")


def point_to_retries(results: Iterable[tuple[ConfigStatus, NodeStatus]]) -> None:
    """End a failed wait with a line on the first failure that need not be final."""
    for config, node in results:
        if node.may_retry and not (config.reverting or config.suspended):
            wait = f"kubectl wait --for=condition=Ready nc/{config.ref.name} -n {config.ref.namespace} --timeout=10m"
            output.note(f"--watch ends at a failure, but a retry on {node.name} may succeed. To wait for that: {wait}")
            return


def point_to_maintenance(config: ConfigStatus, shown: Sequence[NodeStatus]) -> None:
    if pending := [each.name for each in shown if each.reboot_pending]:
        output.note(f"A reboot is pending on {lookup.some(pending)}.")
    if any(each.disruption for each in shown) or (config.rollout and config.rollout.is_held_by_maintenance):
        output.note(f"See what the nodes wait for with: {cluster.program()} maintenance")


class Waiting:
    """Shows a wait: on a terminal as a view that is drawn again in place, with a bar below it.

    If the result is JSON or goes to a pipe, stderr gets the bar alone, or else a line whenever the numbers change.
    """

    def __init__(self, title: str, output_format: str) -> None:
        self._title = title
        self._view = live.View() if live.is_possible(output_format) else None
        self._progress = ProgressLine()
        self._shown = ""
        self._news = ""
        self._printed: object = None
        self._is_the_result = False

    def __enter__(self) -> Self:
        if self._view:
            self._view.__enter__()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._clear()
        if self._view:
            if not (self._is_the_result or kind is KeyboardInterrupt):
                self._view.discard()
            self._view.__exit__()

    def show_all(self, configs: Sequence[ConfigStatus], draw: Callable[[], None], gist: object) -> None:
        """Show a view that is the command's result. A pipe gets it again whenever its gist changes."""
        totals: Counter[str] = Counter(model.count(()))
        for each in configs:
            totals.update(each.counts)
        self._is_the_result = True
        if not self._view and gist != self._printed:
            self._clear()
            draw()
            self._printed = gist
        self._show(totals, "applied", draw)

    def show(self, shown: Sequence[NodeStatus], config: ConfigStatus) -> None:
        """Show these nodes until the wait ends. The command then prints its result."""

        def draw() -> None:
            if news:
                output.message(news, label="rollout:")
            if shown:
                nodes(shown)

        if (news := rollout_of(config)) not in ("", self._news) and not self._view:
            self._news = news
            self._clear()
            output.note(f"rollout: {news}")
        self._show(config.counts if config.summary else model.count(shown), _verb(config), draw)

    def show_totals(self, counts: Mapping[str, int], draw: Callable[[], None]) -> None:
        """Show any view until the wait ends."""
        self._show(counts, "applied", draw)

    def _show(self, counts: Mapping[str, int], verb: str, draw: Callable[[], None]) -> None:
        text = f"{self._title}: {_in_words(counts, verb)}"
        done = _BAR_WIDTH * counts["applied"] // max(1, sum(counts.values()))
        bar = f"[{'#' * done:-<{_BAR_WIDTH}}] {text}"
        if self._view:
            self._view.show(draw, bar)
        elif text != self._shown and output.is_terminal(sys.stderr):
            self._progress.show(bar)
        elif text != self._shown:
            output.note(text)
        self._shown = text

    def warn(self, message: str) -> None:
        if self._view:
            self._view.warn(message)
        else:
            self._clear()
            output.warning(message)

    def _clear(self) -> None:
        self._progress.clear()
        self._shown = ""
