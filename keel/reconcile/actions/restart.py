"""Restarting: make the pending restarts, each unit once. Every restart of `spec.services` goes through here."""

import time
from collections.abc import Collection, Iterable, Sequence
from datetime import timedelta
from typing import Literal

import structlog

from keel.errors import KeelError
from keel.host import mounts
from keel.host.systemd import Systemd, UnitError, UnitState
from keel.reconcile.actions import causes
from keel.reconcile.change import Change, Runtime
from keel.reconcile.job import Job
from keel.reconcile.settings import Settings

log = structlog.get_logger()


def decide(unit: UnitState, service_actions: Collection[str], *, tried: bool) -> Literal["restart", "reload"] | None:
    """Return the most that any of the configs asks for, or None for a unit that is left stopped.

    `tried` says that Keel has acted on it in vain. If it has failed, it is then not one that somebody stopped.
    """
    if unit.active not in ("inactive", "failed"):
        return "reload" if set(service_actions) == {"Reload"} else "restart"
    return "restart" if "Restart" in service_actions or (tried and unit.active == "failed") else None


def is_shared(ready: Collection[Change], queue: Iterable[Job]) -> bool:
    """Return whether the restarts should wait for a later job, so that configs which share a unit share its restart.

    A healthy config never waits for one that failed last time, since that may hang again.
    """
    pending = {unit for change in ready for unit in change.pending_units}
    patient = all(change.job.failed_before for change in ready)
    return any(not pending.isdisjoint(other.units) and (patient or not other.failed_before) for other in queue)


def timeout_of(job: Job, settings: Settings) -> timedelta:
    """Return how long one restart may take. With a rollback it is spec.timeout, which thus sets the deadline."""
    return (job.resolved.timeout if job.resolved.rolls_back else None) or settings.timeout


def restart_services(runtime: Runtime, *changes: Change) -> None:
    """Leave each restart, or its error, in the changes that need it. One unit's failure does not stop the next."""
    systemd, timeout = runtime.systemd, max(timeout_of(each.job, runtime.settings) for each in changes)
    needed_by: dict[str, list[Change]] = {}
    for change in changes:
        for unit in change.pending_units:
            needed_by.setdefault(unit, []).append(change)

    reloaded = False
    for unit, needing in needed_by.items():
        failure, began = None, time.monotonic()
        done: str | None = "restarted"
        try:
            if not _already_restarted(unit, needing, systemd, timeout):
                if not reloaded:
                    systemd.reload_units()
                    reloaded = True
                done = _restart(unit, needing, systemd, timeout)
        except UnitError as error:
            cause = causes.of_unit(runtime, [each.job for each in needing], unit, began)
            failure = KeelError(
                reason=error.reason, message=causes.explained(error.message, cause), detail=cause.excerpt
            )
        except KeelError as error:
            failure = error
        mounts.refresh()  # The unit may be a mount, or serve one.
        for change in needing:
            _record(change, unit, failure, done)


def _restart(unit: str, changes: Sequence[Change], systemd: Systemd, timeout: timedelta) -> str | None:
    """Return the word for what was done, if anything was."""
    before, tried = systemd.state(unit), any(each.state.has_tried(unit) for each in changes)
    if not (action := decide(before, [each.job.resolved.service_action for each in changes], tried=tried)):
        return None
    for change in changes:  # The restart may kill this process.
        change.state.begin_restart(unit, before.invocation_id)
    log.info(f"{action}ing", unit=unit, configs=[each.job.key for each in changes])
    if action == "reload":
        systemd.reload(unit, timeout)
    else:
        systemd.restart(unit, before, timeout)
    return f"{action}ed"


def _already_restarted(unit: str, changes: Sequence[Change], systemd: Systemd, timeout: timedelta) -> bool:
    """Return whether the unit has seen all these changes, through a reboot or a restart that outlived its agent."""
    evidence = {(each.state.stale_invocation(unit), each.state.was_restarting(unit)) for each in changes}
    return all(
        invocation is not None and systemd.has_restarted(unit, invocation, timeout, attempted=attempted)
        for invocation, attempted in evidence
    )


def _record(change: Change, unit: str, failure: KeelError | None, done: str | None) -> None:
    if failure:
        change.errors.append(failure)
    elif done:
        change.restarted[unit] = done
    try:
        change.state.end_restart(unit, change.units, ok=failure is None)
    except KeelError as error:
        change.errors.append(error)
