"""The host's systemd. `systemctl` can exit 0 having done nothing, so the unit's state is what counts."""

import contextlib
import functools
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from keel.api.validation import duration
from keel.errors import CancelledError, KeelError
from keel.host import command, direct, systemctl, waiting

NO_UNIT = "The host has no unit"
SEE_JOURNAL = "See `journalctl -u "
STAY_UP_TIME = timedelta(seconds=2)
_QUERY_TIMEOUT = timedelta(minutes=2)
_POLL_SECONDS = 0.25
_CONDITION_NOT_MET = "did not start, because one of its conditions is not met"
_STOPPING_RELATIONS = ("Conflicts", "ConflictedBy", "PropagatesStopTo", "StopPropagatedFrom")
_DEFAULT_CONFLICTS = {"shutdown.target", "umount.target"}


class UnitError(KeelError):
    """The unit has run and failed, so its log may say why."""

    def __init__(self, message: str) -> None:
        super().__init__(reason="RestartFailed", message=message)


@dataclass(frozen=True)
class UnitState:
    load: str
    active: str
    sub: str
    invocation_id: str
    result: str
    has_job: bool
    oneshot: bool
    condition_failed: bool
    automatic_restarts: int = 0
    has_conflicts: bool = False
    """Whether its restart stops another unit, or another's stops it."""

    @property
    def running(self) -> bool:
        return self.active in systemctl.RUNNING

    @property
    def finished(self) -> bool:
        """Whether this is a one-shot unit at rest, as it is after a good run."""
        return self.oneshot and self.active == "inactive" and self.result == "success" and not self.condition_failed


@dataclass(frozen=True)
class Started:
    """A unit as it was seen after its restart or reload. It has yet to stay up."""

    unit: str
    state: UnitState
    action: str = "restart"
    seen_at: float = field(default_factory=time.monotonic)

    @property
    def seconds_left(self) -> float:
        return self.seen_at + STAY_UP_TIME.total_seconds() - time.monotonic()

    def fault(self, later: UnitState) -> str | None:
        if later.condition_failed and not later.running:
            return _CONDITION_NOT_MET
        if self.has_crashed(later) or (later.running and later.invocation_id != self.state.invocation_id):
            return f"keeps crashing after the {self.action}"
        return None if later.running else f"stopped right after the {self.action}"

    def has_crashed(self, later: UnitState) -> bool:
        """Return whether the unit has ended since, and its own `Restart=` has taken over."""
        return later.sub.startswith("auto-restart") or later.automatic_restarts > self.state.automatic_restarts

    def is_restarted_from_outside(self, later: UnitState) -> bool:
        """Return whether something else has restarted the unit since, or is about to, as `PartOf=` does."""
        is_anew = later.invocation_id != self.state.invocation_id and (later.running or later.active == "activating")
        return (later.has_job or is_anew) and not self.has_crashed(later)

    def confirm(self, later: UnitState, *, among_others: bool = False) -> None:
        """Raise KeelError unless the unit has stayed up. `among_others` says that more were restarted after it."""
        if fault := self.fault(later):
            was_stopped = among_others and later.active == "inactive" and not later.condition_failed
            raise _unit_error(self.unit, f"{fault}, perhaps through another unit" if was_stopped else fault)


class Systemd:
    """Restarts and watches units from outside the host. Methods raise KeelError, or CancelledError on a stop."""

    def __init__(self, root: Path, cancelled: Callable[[], bool]) -> None:
        self._root = root
        self._cancelled = cancelled

    def doing_meanwhile(self, task: Callable[[], None]) -> "Systemd":
        """Return the same systemd, with methods that call `task` again and again while they wait."""

        def cancelled() -> bool:
            task()
            return self._cancelled()

        return Systemd(self._root, cancelled)

    def is_running(self) -> bool:
        return systemctl.runs_in(self._root)

    def is_shutting_down(self) -> bool:
        return self.is_running() and self._run("is-system-running").stdout.strip() == "stopping"

    def started_at(self) -> float:
        """Return when systemd itself started, on the monotonic clock."""
        shown = self._tell("show", "--property=UserspaceTimestampMonotonic").partition("=")[2].strip()
        if not shown.isdigit():
            raise systemctl.ignored("the manager")
        return int(shown) / 1e6

    def start(self, unit: str, *, seconds: float) -> None:
        """Start the unit and wait for its job, which goes on if the wait is cancelled."""
        self._tell("start", "--", unit, timeout=timedelta(seconds=seconds), cancellable=True)

    def stop(self, unit: str, timeout: timedelta) -> None:
        self._tell("stop", "--", unit, timeout=timeout)

    def stays_up(self, unit: str) -> bool:
        return self._stays_up(unit, self.state(unit))

    def reload_units(self) -> None:
        self._tell("daemon-reload")

    def state(self, unit: str) -> UnitState:
        shown = systemctl.show(unit, self._run)
        return UnitState(
            load=shown.get("LoadState", ""),
            active=shown["ActiveState"],
            sub=shown.get("SubState", ""),
            invocation_id=shown.get("InvocationID", ""),
            result=shown.get("Result", ""),
            has_job=shown.get("Job", "") not in ("", "0"),
            oneshot=shown.get("Type") == "oneshot",
            condition_failed=shown.get("ConditionResult") == "no"
            and shown.get("ConditionTimestampMonotonic", "0") != "0",
            automatic_restarts=int(shown.get("NRestarts") or 0),
            has_conflicts=not _DEFAULT_CONFLICTS.issuperset(systemctl.related(shown, *_STOPPING_RELATIONS)),
        )

    def state_after_job(self, unit: str, timeout: timedelta) -> UnitState:
        """Return the state once systemd has no job for the unit, or the time is up."""
        deadline = time.monotonic() + timeout.total_seconds()
        while (current := self.state(unit)).has_job and time.monotonic() < deadline:
            waiting.pause(_POLL_SECONDS, self._cancelled)
        return current

    def watch(self, started: Started) -> UnitState:
        """Return the unit's state once it has had its time to stay up. What has passed of that time counts."""
        if not started.state.running:
            return started.state
        waiting.pause(started.seconds_left, self._cancelled)
        return self.state(started.unit)

    def restart(self, unit: str, before: UnitState, timeout: timedelta) -> None:
        """Return once the unit has started anew and stayed up."""
        if started := self.begin_restart(unit, before, timeout):
            started.confirm(self.watch(started))

    def begin_restart(self, unit: str, before: UnitState, timeout: timedelta) -> Started | None:
        """Return once the unit has started anew. It is then to be watched, unless it is a one-shot unit and done."""
        if before.load == "not-found":
            raise _restart_error(f"{NO_UNIT} {unit}. Correct the name in spec.services, or install it.")
        # This also clears the start limit, which a bad config may have used up. It fails for a unit not in memory.
        self._run("reset-failed", "--", unit)
        try:
            self._tell("restart", "--", unit, timeout=timeout)
        except KeelError as error:
            if error.reason == "HostCommandTimeout":
                raise _unit_error(unit, f"did not finish restarting within {duration.format(timeout)}") from error
            if error.reason == "SystemctlFailed":
                raise _refusal(unit, self.state(unit), error) from error
            raise
        started = self.state(unit)
        if started.finished:  # systemd may have unloaded it already, and its InvocationID with it.
            return None
        if started.running and started.invocation_id == before.invocation_id:
            raise _unit_error(unit, "was not restarted, although systemctl reported success")
        return Started(unit, started)

    def begin_reload(self, unit: str, timeout: timedelta) -> Started:
        """Return once the unit has reloaded. It keeps its InvocationID, so the job's result counts."""
        try:
            self._tell("reload", "--", unit, timeout=timeout)
        except KeelError as error:
            if error.reason in ("HostCommandTimeout", "SystemctlFailed"):
                raise UnitError(f"{unit} was not reloaded. {error.message}") from error
            raise
        return Started(unit, self.state(unit), "reload")

    def has_restarted(self, unit: str, invocation_id: str, timeout: timedelta, *, attempted: bool) -> bool:
        """Return whether the unit is healthy in a later invocation than the one given."""
        current = self.state_after_job(unit, timeout)
        if attempted and current.finished and not current.invocation_id:
            return True  # It was unloaded and left no trace. If it killed the agent, running it again would loop.
        if current.invocation_id in ("", invocation_id):
            return False
        return self._stays_up(unit, current)

    def _stays_up(self, unit: str, current: UnitState) -> bool:
        started = Started(unit, current)
        return current.finished or started.fault(self.watch(started)) is None

    def _tell(self, *arguments: str, timeout: timedelta = _QUERY_TIMEOUT, cancellable: bool = False) -> str:
        return systemctl.tell(*arguments, runner=functools.partial(self._run, timeout=timeout, cancellable=cancellable))

    def _run(self, *arguments: str, timeout: timedelta = _QUERY_TIMEOUT, cancellable: bool = False) -> direct.Result:
        if self._cancelled():
            raise CancelledError
        if not self.is_running():
            systemctl.refuse_foreign(self._root, "Services cannot be restarted")
            raise KeelError(
                reason="SystemdUnavailable",
                message=f"No systemd is running in {self._root}, so services cannot be restarted. "
                "Check the host root, or remove spec.services.",
            )
        done = command.run(
            self._root,
            [*systemctl.COMMAND, *arguments],
            timeout=timeout.total_seconds(),
            environment=systemctl.ENVIRONMENT,
            cancelled=lambda: self._cancelled() and cancellable,
        )
        return direct.Result(done.returncode, done.stdout, done.stderr)


def is_host_shutting_down(root: Path) -> bool:
    """A systemd that does not answer counts as one that is not."""
    with contextlib.suppress(KeelError):
        return Systemd(root, lambda: False).is_shutting_down()
    return False


def _refusal(unit: str, after: UnitState, error: KeelError) -> KeelError:
    if after.result not in ("", "success"):
        return _unit_error(unit, f"failed to start ({after.result})")
    return _restart_error(error.message if unit in error.message else f"{unit}: {error.message}")


def _unit_error(unit: str, fault: str) -> KeelError:
    message = f"{unit} {fault}. {SEE_JOURNAL}{unit}` on the node."
    return _restart_error(message) if fault == _CONDITION_NOT_MET else UnitError(message)


def _restart_error(message: str) -> KeelError:
    return KeelError(reason="RestartFailed", message=message)
