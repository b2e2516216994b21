"""Restarting: make the pending restarts, each unit once. Every restart of `spec.services` goes through here.

A later restart in a batch can reach a unit that is still watched. If it restarts that too, as by PartOf=, the unit is
watched once more. If it stops it, or the unit's own Restart= has taken over, the unit's configs fail and the restart
stays pending. A unit that ends without an error after its watch counts as restarted.
"""

import contextlib
import itertools
import time
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal

import structlog

from keel.api.effective import builtin_types
from keel.errors import CancelledError, KeelError
from keel.host import mounts
from keel.host.systemd import STAY_UP_TIME, Started, Systemd, UnitError, UnitState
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


def shares_the_watch(ready: Collection[Change], job: Job, queue: Iterable[Job]) -> bool:
    """Return whether the restarts should wait for `job`, so that a later job's units are watched together with them.

    Only jobs that just write files go first. Any other may take long, or rely on a restart without saying so.
    """
    if any(unit.endswith((".mount", ".automount")) for change in ready for unit in change.pending_units):
        return False  # The files may belong on it.
    return _only_writes_files(job) and any(each.units for each in itertools.takewhile(_only_writes_files, queue))


def _only_writes_files(job: Job) -> bool:
    """Return whether the job is known to fetch nothing, and to change nothing but files."""
    if job.rendered is None or job.failed_before or job.resolved.alone:
        return False
    fetching = builtin_types.that_follow("packageRedirects")
    return all(
        step.type.built_in
        and step.can_roll_back
        and not (step.rolls_back_with_revert or step.units or step.type.name in fetching)
        for step in job.rendered.steps
    )


def timeout_of(job: Job, settings: Settings) -> timedelta:
    """Return how long one restart may take. With a rollback it is spec.timeout, which thus sets the deadline."""
    return (job.resolved.timeout if job.resolved.rolls_back else None) or settings.timeout


@dataclass
class _Restart:
    unit: str
    changes: list[Change] = field(default_factory=list)
    """Those that need it."""
    began: float = 0
    done: str | None = "restarted"
    """The word for what was done, if anything was."""
    started: Started | None = None
    """Set while the unit is watched."""
    may_be_disturbed: bool = False
    """Whether another unit has been restarted during this watch."""
    on_time: UnitState | None = None
    """The unit's state when its time to stay up had passed, if a later restart was then under way."""


def restart_services(runtime: Runtime, *changes: Change) -> None:
    """Leave each restart, or its error, in the changes that need it. One unit's failure does not stop the next.

    The units are restarted one after the other, and then share the wait in which they must stay up.
    """
    systemd, timeout = runtime.systemd, max(timeout_of(each.job, runtime.settings) for each in changes)
    restarts: dict[str, _Restart] = {}
    for change in changes:
        for unit in change.pending_units:
            restarts.setdefault(unit, _Restart(unit)).changes.append(change)

    reloaded = False
    watched: deque[_Restart] = deque()
    watching = systemd.doing_meanwhile(lambda: _look_on_time(watched, systemd))
    for restart in restarts.values():
        restart.began = time.monotonic()
        with _recorded_once_known(runtime, restart, watched):
            if not _already_restarted(restart.unit, restart.changes, watching, timeout):
                if not reloaded:
                    systemd.reload_units()
                    reloaded = True
                _begin(runtime, restart, watched, watching, timeout)
    _end_watches(runtime, watched, timeout)


def _end_watches(runtime: Runtime, watched: deque[_Restart], timeout: timedelta) -> None:
    while watched:
        with _recorded_once_known(runtime, restart := watched.popleft(), watched):
            _watch(restart, runtime.systemd, timeout)


def _look_on_time(watched: Iterable[_Restart], systemd: Systemd) -> None:
    for each in watched:
        if each.started and not each.on_time and each.started.seconds_left <= 0:
            with contextlib.suppress(KeelError, CancelledError):  # Neither may cut the later restart short.
                each.on_time = systemd.state(each.unit)


def may_join(earlier: Started, unit: UnitState, action: str) -> bool:
    """Return whether the unit may be restarted or reloaded while the earlier one is watched."""
    if unit.oneshot or unit.has_conflicts or earlier.state.has_conflicts:
        return False  # It may be meant to stop the earlier one, whose retry would then undo that.
    return earlier.action == "restart" or action == "reload"  # A reload leaves no trace, should a restart kill Keel.


@contextlib.contextmanager
def _recorded_once_known(runtime: Runtime, restart: _Restart, watched: deque[_Restart]) -> Iterator[None]:
    """Record the result, or else have the unit watched. Until then the journal says that it is being restarted."""
    failure = None
    try:
        yield
    except UnitError as error:
        cause = causes.of_unit(runtime, [each.job for each in restart.changes], restart.unit, restart.began)
        failure = KeelError(reason=error.reason, message=causes.explained(error.message, cause), detail=cause.excerpt)
    except KeelError as error:
        failure = error
    mounts.refresh()  # The unit may be a mount, or serve one.
    if restart.started and not failure:
        watched.append(restart)
        return
    for change in restart.changes:
        _record(change, restart.unit, failure, restart.done)


def _begin(runtime: Runtime, restart: _Restart, watched: deque[_Restart], systemd: Systemd, timeout: timedelta) -> None:
    unit, changes = restart.unit, restart.changes
    # An earlier restart may be spreading to this unit, which then looks stopped for a moment.
    before = systemd.state_after_job(unit, STAY_UP_TIME if watched else timedelta(0))
    tried = any(each.state.has_tried(unit) for each in changes)
    if not (action := decide(before, [each.job.resolved.service_action for each in changes], tried=tried)):
        restart.done = None
        return
    if not all(may_join(each.started, before, action) for each in watched if each.started):
        _end_watches(runtime, watched, timeout)
        restart.began = time.monotonic()
        _begin(runtime, restart, watched, systemd, timeout)
        return
    for change in changes:  # The restart may kill this process.
        change.state.begin_restart(unit, before.invocation_id)
    for earlier in watched:
        earlier.may_be_disturbed = True
    log.info(f"{action}ing", unit=unit, configs=[each.job.key for each in changes])
    restart.done = f"{action}ed"
    if action == "reload":
        restart.started = systemd.begin_reload(unit, timeout)
    else:
        restart.started = systemd.begin_restart(unit, before, timeout)
    if restart.started and not restart.started.state.running:  # A later restart could start it, and hide the cause.
        restart.started.confirm(restart.started.state)


def _watch(restart: _Restart, systemd: Systemd, timeout: timedelta) -> None:
    """End the watch. If a later unit's restart has restarted this one again, begin another, but only once."""
    started, on_time = restart.started, restart.on_time
    restart.started = restart.on_time = None
    assert started
    later = systemd.watch(started)
    if restart.may_be_disturbed and started.is_restarted_from_outside(later):
        again = systemd.state_after_job(restart.unit, timeout)
        if not started.has_crashed(again):
            restart.started, restart.may_be_disturbed = Started(restart.unit, again, started.action), False
            return
        later = again
    if on_time and not started.fault(on_time) and later.result == "success":
        return  # It has stayed up for its time, and may since have ended well.
    started.confirm(later, among_others=restart.may_be_disturbed)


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
