"""The state machine of a change: what to do next for one config. It is pure, and time is an argument.

docs/explanation/architecture.md draws it.
Every action can be repeated, so a crash needs no path of its own: the next process
reads the journal, looks at the host, and asks again.
"""

import enum
from dataclasses import dataclass
from typing import Literal

from keel.rollback.transaction import Marker
from keel.state.journal import ChangePhase

_ORPHAN_POLL_SECONDS = 1


class Action(enum.Enum):
    START = enum.auto()
    """Announce the run, and find out whether the config can run and whether its role has to."""
    ARM_ROLLBACK = enum.auto()
    APPLY = enum.auto()
    RESTART = enum.auto()
    VERIFY = enum.auto()
    COMMIT = enum.auto()
    RETRY = enum.auto()
    """Count a failure under a backup, and set the time at which the same phase is tried again."""
    ROLL_BACK = enum.auto()
    CONFIRM = enum.auto()
    """See that a config with a disruption would not ask for the same reboot or maintenance again."""
    REPORT = enum.auto()


PHASE_OF = {
    Action.ARM_ROLLBACK: ChangePhase.BACKING_UP,
    Action.APPLY: ChangePhase.APPLYING,
    Action.RESTART: ChangePhase.RESTARTING,
    Action.VERIFY: ChangePhase.VERIFYING,
    Action.ROLL_BACK: ChangePhase.ROLLING_BACK,
}
"""The phase that an action enters before it touches the host. The other actions leave the phase as it is."""

_ACTION_OF = {phase: action for action, phase in PHASE_OF.items()}
_RETRIED = (ChangePhase.APPLYING, ChangePhase.RESTARTING, ChangePhase.VERIFYING)


@dataclass(frozen=True)
class Requeue:
    """Ask again at this time. Other configs run meanwhile, unless a rollback is armed, which could undo their work."""

    at: float


@dataclass(frozen=True)
class State:
    """What the journal holds of a change. Times are on the monotonic clock of the boot `boot_id`."""

    phase: ChangePhase = ChangePhase.DONE
    boot_id: str = ""
    retries: int = 0
    not_before: float = 0


@dataclass(frozen=True)
class Backup:
    marker: Marker | None
    apply_by: float
    """The last moment at which the role can start, and still end before the host's deadline."""
    needed: bool = True
    """False once the role is known to have changed nothing."""


@dataclass(frozen=True)
class Observed:
    """What the config asks for, what the host shows, and how this process has fared."""

    boot_id: str = ""
    started: bool = False
    wanted: bool = True
    """Whether a config asks for this change, and nothing keeps it from running."""
    result: Literal["succeeded", "failed"] | None = None
    """That of the phase's action. None if this process has yet to try it."""
    up_to_date: bool = False
    """Whether the footprint shows that the role has nothing to do."""
    rolls_back: bool = False
    most_retries: int = 0
    """Under one backup."""
    may_restart: bool = True
    restart_pending: bool = False
    check_pending: bool = False
    awaits_reboot: bool = False
    """Whether Keel is to reboot the host for this change. The health check then waits."""
    unconfirmed: bool = False
    backup: Backup | None = None
    orphan_until: float = 0
    """How long a module that has timed out may go on writing this config's paths."""


def next_step(state: State, observed: Observed, now: float) -> Action | Requeue:
    if state.phase == ChangePhase.ROLLING_BACK and observed.result:
        return Action.REPORT
    if observed.backup:
        return _with_a_backup(state, observed, observed.backup, now)
    if observed.started:
        return _without_a_backup(state, observed)
    if now < observed.orphan_until:
        return Requeue(min(observed.orphan_until, now + _ORPHAN_POLL_SECONDS))
    return Action.START


def _without_a_backup(state: State, observed: Observed) -> Action:
    if not observed.wanted or observed.result == "failed":
        return Action.REPORT  # What is pending stays in the journal, for the next run.
    if observed.result is None:  # Whatever the phase, the spec or the host may have changed since.
        return Action.ARM_ROLLBACK if observed.rolls_back and not observed.up_to_date else Action.APPLY
    if observed.restart_pending:
        return Action.RESTART if observed.may_restart and state.phase == ChangePhase.APPLYING else Action.REPORT
    if observed.check_pending and state.phase != ChangePhase.VERIFYING and not observed.awaits_reboot:
        return Action.VERIFY
    return Action.CONFIRM if observed.unconfirmed else Action.REPORT


def _with_a_backup(state: State, observed: Observed, backup: Backup, now: float) -> Action | Requeue:
    if backup.marker == "committed" or (backup.marker == "armed" and not backup.needed):
        return Action.COMMIT
    if backup.marker != "armed" or not observed.wanted or state.boot_id != observed.boot_id:
        return Action.ROLL_BACK
    if observed.result is None:
        return _resume(state, observed, backup, now)
    if observed.result == "failed":
        return Action.RETRY if state.retries < observed.most_retries else Action.ROLL_BACK
    match state.phase:
        case ChangePhase.BACKING_UP:
            return Action.APPLY
        case ChangePhase.APPLYING if observed.restart_pending:
            return Action.RESTART
        case ChangePhase.APPLYING | ChangePhase.RESTARTING:
            return Action.VERIFY
        case _:
            return Action.COMMIT


def _resume(state: State, observed: Observed, backup: Backup, now: float) -> Action | Requeue:
    """Try the phase again, after a failure or a crash."""
    phase = ChangePhase.APPLYING if state.phase == ChangePhase.BACKING_UP else state.phase
    if phase not in _RETRIED or (phase == ChangePhase.APPLYING and now >= backup.apply_by):
        return Action.ROLL_BACK
    if not observed.started:
        return Action.START
    return Requeue(state.not_before) if now < state.not_before else _ACTION_OF[phase]
