"""The host's systemd. `systemctl` can exit 0 having done nothing, so the unit's state is what counts."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from keel.api.validation import duration
from keel.errors import CancelledError, KeelError
from keel.host import command, enter, paths, waiting

NO_UNIT = "The host has no unit"
STAY_UP_TIME = timedelta(seconds=2)
_QUERY_TIMEOUT = timedelta(minutes=2)
_POLL_SECONDS = 0.1
ENVIRONMENT = {"SYSTEMD_IGNORE_CHROOT": "1", "SYSTEMD_IN_CHROOT": "0", "SYSTEMD_COLORS": "0", "LC_ALL": "C"}
_PROPERTIES = "LoadState,ActiveState,SubState,InvocationID,Job,Type,Result,ConditionResult,ConditionTimestampMonotonic"


def runs_in(root: Path) -> bool:
    """Return whether systemd is the PID 1 of this very root."""
    return _has_a_systemds_run(root) and enter.is_live(root) and paths.read_text(root, "/proc/1/comm") == "systemd\n"


def refuse_foreign(root: Path, consequence: str) -> None:
    """Raise KeelError if systemctl, run in this root, would act on another's units, as from a chroot."""
    if _has_a_systemds_run(root) and not runs_in(root):
        raise KeelError(
            reason="SystemdUnavailable",
            message=f"{consequence}: the root is not the one that the systemd in its /run runs, as in a chroot. "
            "Unmount its /run, or give the booted host's root with its /proc.",
        )


def _has_a_systemds_run(root: Path) -> bool:
    return paths.is_directory(root, "/run/systemd/system")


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

    @property
    def running(self) -> bool:
        return self.active in ("active", "reloading", "refreshing")

    @property
    def finished(self) -> bool:
        """Whether this is a one-shot unit at rest, as it is after a good run."""
        return self.oneshot and self.active == "inactive" and self.result == "success" and not self.condition_failed


class Systemd:
    """Every method raises KeelError on a failure, and CancelledError when told to stop."""

    def __init__(self, root: Path, cancelled: Callable[[], bool]) -> None:
        self._root = root
        self._cancelled = cancelled

    def is_running(self) -> bool:
        return runs_in(self._root)

    def is_shutting_down(self) -> bool:
        return self.is_running() and self._systemctl("is-system-running", check=False).strip() == "stopping"

    def started_at(self) -> float:
        """Return when systemd itself started, on the monotonic clock."""
        shown = self._systemctl("show", "--property=UserspaceTimestampMonotonic").partition("=")[2].strip()
        if not shown.isdigit():
            raise _ignored("the manager")
        return int(shown) / 1e6

    def start(self, unit: str, *, seconds: float) -> None:
        """Wait for the unit's job, which goes on if the wait is cancelled."""
        self._systemctl("start", "--", unit, timeout=timedelta(seconds=seconds), cancellable=True)

    def stays_up(self, unit: str) -> bool:
        current = self.state(unit)
        return current.finished or self._fault_unless_it_stays_up(unit, current) is None

    def reload_units(self) -> None:
        self._systemctl("daemon-reload")

    def state(self, unit: str) -> UnitState:
        lines = self._systemctl("show", f"--property={_PROPERTIES}", "--", unit).splitlines()
        shown = {name: value for name, _, value in (line.partition("=") for line in lines)}
        if "ActiveState" not in shown:
            raise _ignored(unit)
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
        )

    def restart(self, unit: str, before: UnitState, timeout: timedelta) -> None:
        """Return once the unit has started anew and stayed up."""
        if before.load == "not-found":
            raise _restart_error(f"{NO_UNIT} {unit}. Correct the name in spec.services, or install it.")
        # This also clears the start limit, which a bad config may have used up. It fails for a unit not in memory.
        self._systemctl("reset-failed", "--", unit, check=False)
        try:
            self._systemctl("restart", "--", unit, timeout=timeout)
        except KeelError as error:
            if error.reason == "HostCommandTimeout":
                raise _unit_error(unit, f"did not finish restarting within {duration.format(timeout)}") from error
            if error.reason == "SystemctlFailed":
                raise _refusal(unit, self.state(unit), error) from error
            raise
        started = self.state(unit)
        if started.finished:  # systemd may have unloaded it already, and its InvocationID with it.
            return
        if started.running and started.invocation_id == before.invocation_id:
            raise _unit_error(unit, "was not restarted, although systemctl reported success")
        if fault := self._fault_unless_it_stays_up(unit, started):
            raise _unit_error(unit, fault)

    def reload(self, unit: str, timeout: timedelta) -> None:
        """A reload keeps the InvocationID, so its job's result counts, and that the unit is still up a moment later."""
        try:
            self._systemctl("reload", "--", unit, timeout=timeout)
        except KeelError as error:
            if error.reason in ("HostCommandTimeout", "SystemctlFailed"):
                raise _restart_error(f"{unit} was not reloaded. {error.message}") from error
            raise
        if fault := self._fault_unless_it_stays_up(unit, self.state(unit)):
            raise _unit_error(unit, fault.replace("the restart", "the reload"))

    def has_restarted(self, unit: str, invocation_id: str, timeout: timedelta, *, attempted: bool) -> bool:
        """Return whether the unit is healthy in a later invocation than the one given."""
        deadline = time.monotonic() + timeout.total_seconds()
        while (current := self.state(unit)).has_job and time.monotonic() < deadline:
            waiting.pause(5 * _POLL_SECONDS, self._cancelled)
        if attempted and current.finished and not current.invocation_id:
            return True  # It was unloaded and left no trace. If it killed the agent, running it again would loop.
        if current.invocation_id in ("", invocation_id):
            return False
        return current.finished or self._fault_unless_it_stays_up(unit, current) is None

    def _fault_unless_it_stays_up(self, unit: str, started: UnitState) -> str | None:
        settled = started
        if started.running:
            waiting.pause(STAY_UP_TIME.total_seconds(), self._cancelled)
            settled = self.state(unit)
        if settled.condition_failed and not settled.running:
            return "did not start, because one of its conditions is not met"
        if settled.sub.startswith("auto-restart") or (
            settled.running and settled.invocation_id != started.invocation_id
        ):
            return "keeps crashing after the restart"
        return None if settled.running else "stopped right after the restart"

    def _systemctl(
        self, *arguments: str, timeout: timedelta = _QUERY_TIMEOUT, check: bool = True, cancellable: bool = False
    ) -> str:
        if self._cancelled():
            raise CancelledError
        if not self.is_running():
            refuse_foreign(self._root, "Services cannot be restarted")
            raise KeelError(
                reason="SystemdUnavailable",
                message=f"No systemd is running in {self._root}, so services cannot be restarted. "
                "Check the host root, or remove spec.services.",
            )
        done = command.run(
            self._root,
            ["systemctl", "--no-ask-password", "--no-pager", *arguments],
            timeout=timeout.total_seconds(),
            environment=ENVIRONMENT,
            cancelled=lambda: self._cancelled() and cancellable,
        )
        if check and done.returncode:
            said = next(iter(done.stderr.strip().splitlines()), f"exit status {done.returncode}")
            raise KeelError(reason="SystemctlFailed", message=f"systemctl {arguments[0]} failed: {said}")
        return done.stdout


def _ignored(subject: str) -> KeelError:
    message = f"systemctl ignored the call for {subject}. Check that the host's systemd can be reached."
    return KeelError(reason="SystemdUnavailable", message=message)


def _refusal(unit: str, after: UnitState, error: KeelError) -> KeelError:
    if after.result not in ("", "success"):
        return _unit_error(unit, f"failed to start ({after.result})")
    return _restart_error(error.message if unit in error.message else f"{unit}: {error.message}")


def _unit_error(unit: str, fault: str) -> KeelError:
    return _restart_error(f"{unit} {fault}. See `journalctl -u {unit}` on the node.")


def _restart_error(message: str) -> KeelError:
    return KeelError(reason="RestartFailed", message=message)
