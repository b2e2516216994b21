"""A node's last failure of a config: in full from its agent's log, or else the line in the status."""

import contextlib
from dataclasses import dataclass
from datetime import UTC, datetime

from keel.api.logrecords import RunFinished
from keel.api.v1 import status
from keel.api.v1.status import NodeEntry
from keel.errors import KeelError
from keel.fleet import agentlog, lookup
from keel.fleet.agentlog import AgentLog
from keel.fleet.status import entries
from keel.kube import resources
from keel.kube.client import Client
from keel.kube.errors import ApiError, Ignoring
from keel.kube.resources import Object


@dataclass(frozen=True)
class RunFailure:
    time: datetime | None
    reason: str
    message: str
    detail: str
    source: str
    """Where it was found: log or status."""
    resolved: bool = False
    """Whether a later run has succeeded."""


def last(client: Client, config: Object, node: str) -> tuple[RunFailure | None, list[str]]:
    """Return the failure, if one is known, and notes on how far it can be relied on."""
    reports = entries.read(client, [node])
    entry = _entry(client, config, node, reports or {})
    failed = entry if entry and entry.last_result == "error" else None
    try:
        log = agentlog.of_node(client, node, config["metadata"]["namespace"])
        logged = _search(log, resources.key_of(config))
        gap = f"The log of {log.name} does not go back to this failure."
    except KeelError as error:
        logged, gap = None, error.message
        if not failed and reports is None and status.overview_of(config).status_mode == "reports":
            return None, [gap, "You may not list NodeReports, and the status holds only a sample of the failures."]
        if not failed:
            return None, [gap, "The status holds no failure. An earlier one would be only in the log."]

    # An older record is of another failure, or of an earlier config of the same name.
    since = failed.last_run_time if failed else _time(config["metadata"].get("creationTimestamp"))
    if logged and not (logged.time and since and logged.time < since):
        return logged, ["A later run has succeeded."] if logged.resolved else []
    if failed:
        failure = RunFailure(failed.last_run_time, failed.reason, failed.message, "", "status")
        return failure, [gap, "This is the one line that the status holds."]
    return None, []


def _entry(client: Client, config: Object, node: str, reports: entries.Reports) -> NodeEntry | None:
    with Ignoring(403):
        uid = lookup.node(client, node)["metadata"]["uid"]
        entry = status.entry_of(entries.folded(config, reports, {node: uid}), node)
        return entry if entry and entry.node_uid in ("", uid) else None
    return status.entry_of(entries.folded(config, reports, None), node)


def _search(log: AgentLog, key: str) -> RunFailure | None:
    resolved = False
    for previous in (False, True) if log.has_previous else (False,):
        try:
            runs = [each for each in log.newest_first(RunFinished, previous=previous) if each.config == key]
        except ApiError as error:
            # A container that waits to restart has no log, and the kubelet may have removed the one before.
            if error.status != 400 or not log.has_previous:
                raise
            continue
        for run in runs:
            if run.result == "error":
                return RunFailure(_time(run.timestamp), run.reason, run.message, run.detail or "", "log", resolved)
            resolved = True
    return None


def _time(text: object) -> datetime | None:
    with contextlib.suppress(ValueError, OverflowError):
        return datetime.fromisoformat(str(text)).astimezone(UTC)
    return None
