"""How a node's history is shown."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from keel.api.v1 import status
from keel.cli import output, tables
from keel.kube.resources import Object
from keel.state import history
from keel.state.history import Entry, History

_COLOURS = {"failed": "red", "reboot-failed": "red", "rolled-back": "red", history.UNFINISHED: "yellow"}
_UNFINISHED = "The run has not ended: it is under way, or Keel was stopped in it."
_REVISION_SHOWN = 10
_PLAIN = ("revision", "generation", "type", "cause", "reason", "message")


def show(
    found: History, where: str, output_format: str, *, name: str | None, namespace: str | None, since: timedelta | None
) -> None:
    """Show the oldest entry first, so that a terminal ends with the newest."""
    earliest = datetime.now(UTC) - since if since else None
    entries = [
        each
        for each in found.entries
        if name in (None, each.config.partition("/")[2])
        and namespace in (None, each.config.partition("/")[0])
        and not (earliest and datetime.fromisoformat(each.time) < earliest)
    ]
    if output_format == "json":
        output.result_json(list(map(_to_json, entries)))
    else:
        for each in entries:
            _print(each)
    if not entries:
        output.note(f"No {'such ' * bool(found.entries)}change is recorded {where}.")
    if found.damaged:
        output.warning(f"The history is damaged: {tables.count(found.damaged, 'line')} could not be read.")
    if found.newer:
        output.warning(f"A later release wrote {tables.count(found.newer, 'line')} of the history. Use its keel.")


def _print(entry: Entry) -> None:
    revision = f"  revision {entry.revision[:_REVISION_SHOWN]}" if entry.revision else ""
    head = status.one_line(f"{_time(entry)} {entry.action}").replace(" ", "  ", 1)
    output.message(
        f" {status.one_line(entry.config)}{revision}", label=head, colour=_COLOURS.get(entry.action, "green")
    )
    undone = " (undone)" if entry.action == "rolled-back" and entry.reason != status.ROLLBACK_INCOMPLETE else ""
    message = _UNFINISHED if entry.action == history.UNFINISHED else entry.message
    details: dict[str, Sequence[str]] = {
        "cause": [entry.cause] if entry.cause else [],
        "path": [each + undone for each in entry.paths],
        "package": [f"{each}{undone}" for each in entry.packages],
        "restarted": entry.restarted,
        "reloaded": entry.reloaded,
        "omitted": [f"{entry.omitted} more, for which the history had no room"] if entry.omitted else [],
        "message": [message] if message else [],
    }
    for title, items in details.items():
        for item in items:
            if title == "message":
                output.message(status.one_line(item), label=f"  {title + ':':<10}")
            else:  # A path stays whole, to be copied.
                output.result(status.one_line(item), label=f"  {title + ':':<10}")


def _time(entry: Entry) -> str:
    return entry.time.partition(".")[0] + "Z"


def _to_json(entry: Entry) -> Object:
    namespace, _, name = entry.config.partition("/")
    words = {key: getattr(entry, key) or None for key in _PLAIN}
    return {
        "time": _time(entry),
        "action": entry.action,
        "name": name,
        "namespace": namespace,
        **words,
        "paths": entry.paths,
        "packages": [{"name": name, "from": old or None, "to": new or None} for name, old, new in entry.packages],
        "restarted": entry.restarted,
        "reloaded": entry.reloaded,
        "omitted": entry.omitted,
    }
