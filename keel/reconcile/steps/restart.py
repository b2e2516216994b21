"""Stage four: make the restarts that are owed, each unit once."""

from collections.abc import Collection, Iterable, Sequence
from datetime import timedelta

from keel import logs
from keel.errors import KeelError
from keel.host.systemd import Systemd
from keel.reconcile.job import Job
from keel.reconcile.record import ConfigState

log = logs.logger


def is_shared(held: Collection[Job], queue: Iterable[Job]) -> bool:
    """Return whether the restarts should wait for a later job, so that configs which share a unit share its restart.

    A healthy config never waits for one that failed last time, since that may hang again.
    """
    owed = {unit for job in held for unit in job.owed}
    patient = all(job.failed_before for job in held)
    return any(not owed.isdisjoint(other.units) and (patient or not other.failed_before) for other in queue)


def settle(jobs: Sequence[Job], systemd: Systemd, timeout: timedelta) -> None:
    """Leave each restart, or its error, in the jobs that owed it. One unit's failure does not stop the next."""
    debtors: dict[str, list[tuple[Job, ConfigState]]] = {}
    for job in jobs:
        for unit in job.owed:
            assert job.state
            debtors.setdefault(unit, []).append((job, job.state))

    reloaded = False
    for unit, owing in debtors.items():
        failure = None
        done: str | None = "restarted"
        try:
            if not _already_restarted(unit, [state for _, state in owing], systemd, timeout):
                if not reloaded:
                    systemd.reload_units()
                    reloaded = True
                done = _act(unit, owing, systemd, timeout)
        except KeelError as error:
            failure = error
        for job, state in owing:
            _record(job, state, unit, failure, done)


def _act(unit: str, owing: Sequence[tuple[Job, ConfigState]], systemd: Systemd, timeout: timedelta) -> str | None:
    """Do the most that any of the configs asks for, and return the word for it, or None for a unit left stopped."""
    actions = {job.resolved.service_action for job, _ in owing}
    before = systemd.state(unit)
    # A unit that went down under this very change is not one that somebody stopped.
    broken = before.active == "failed" and any(state.has_tried(unit) for _, state in owing)
    stopped = before.active in ("inactive", "failed")
    if stopped and not broken and "Restart" not in actions:
        return None
    for _, state in owing:  # The restart may kill this process.
        state.begin_restart(unit, before.invocation_id)
    reloading = actions == {"Reload"} and not stopped
    log.info("reloading" if reloading else "restarting", unit=unit, configs=[job.resolved.ref.key for job, _ in owing])
    if reloading:
        systemd.reload(unit, timeout)
    else:
        systemd.restart(unit, before, timeout)
    return "reloaded" if reloading else "restarted"


def _already_restarted(unit: str, ledgers: Sequence[ConfigState], systemd: Systemd, timeout: timedelta) -> bool:
    """Return whether a restart that outlived its agent, or a reboot, has paid every one of these debts."""
    evidence = {(state.stale_invocation(unit), state.was_restarting(unit)) for state in ledgers}
    return all(
        invocation is not None and systemd.has_restarted(unit, invocation, timeout, attempted=attempted)
        for invocation, attempted in evidence
    )


def _record(job: Job, state: ConfigState, unit: str, failure: KeelError | None, done: str | None) -> None:
    if failure:
        job.errors.append(failure)
    elif done:
        job.restarted[unit] = done
    try:
        state.end_restart(unit, job.units, ok=failure is None)
    except KeelError as error:
        job.errors.append(error)
