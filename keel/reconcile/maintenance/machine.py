"""The state machine of a node's visit: what to do next, for all its configs. It is pure, and time is an argument.

Each config's run has the machine of keel.reconcile.machine. As there, every action can be repeated after a crash.
"""

import enum
from dataclasses import dataclass

from keel.api.v1.nodeadmission import Stage
from keel.state.visit import Visit

WITHDRAWN = "Withdrawn"
UNCORDONED = "Uncordoned"


class Action(enum.Enum):
    WAIT = enum.auto()
    ACCEPT = enum.auto()
    ADMIT = enum.auto()
    """Let the configs run whose grants are there."""
    HOLD = enum.auto()
    PREPARE_REBOOT = enum.auto()
    REBOOT = enum.auto()
    CANCEL_REBOOT = enum.auto()
    FAIL_REBOOT = enum.auto()
    NOTE_BOOT = enum.auto()
    COMMIT = enum.auto()


@dataclass(frozen=True)
class End:
    reason: str = ""
    """Empty if the configs' results are to say."""


@dataclass(frozen=True)
class Observed:
    boot_id: str = ""
    node_uid: str = ""
    offer: str | None = None
    """The controller's stage for this ticket. Empty if it has none, and None while that is not known."""
    window_closed: bool = False
    in_service: bool | None = None
    """Whether pods can come to a node that must be empty. None if the Node could not be read."""
    node_ready: bool = False
    """Whether the kubelet has said so in this boot."""
    granted: bool = False
    """Whether a config that is not part of the visit yet has its grant."""
    running: bool = False
    """Whether a config of the visit has yet to run in this boot."""
    unanswered_failure: bool = False
    reboot_pending: bool = False
    shutting_down: bool = False
    on_trial: bool = False
    """Whether this boot is a trial, and not committed yet."""
    trial_passed: bool = False
    """Whether each config that it is for has succeeded."""


def next_step(visit: Visit, observed: Observed, now: float) -> Action | End:
    if visit.stage is None:
        if not observed.offer:
            return Action.WAIT
        return Action.ACCEPT if observed.offer == Stage.OFFERED and visit.requests else End(WITHDRAWN)
    if visit.node_uid != observed.node_uid:
        return End("NodeDeleted")
    if visit.stage == Stage.ACCEPTED:
        return _before_any_work(visit, observed)
    if visit.boot_id != observed.boot_id:
        return Action.NOTE_BOOT
    if observed.shutting_down:
        return Action.WAIT
    if visit.stage == Stage.REBOOTING:
        return _rebooting(visit, observed, now)
    if observed.on_trial:  # If it never passes, the host's timer ends it.
        passed = visit.may_commit and observed.trial_passed and not (observed.running or visit.held)
        return Action.COMMIT if passed and observed.node_ready else Action.WAIT
    return _working(visit, observed)


def _before_any_work(visit: Visit, observed: Observed) -> Action | End:
    if not visit.requests or observed.offer in ("", Stage.RESTORING):
        return End(WITHDRAWN)
    if observed.offer != Stage.DRAINED:
        return Action.WAIT
    if observed.window_closed and not observed.in_service:
        return End("WindowClosed")
    if observed.in_service is None:
        return Action.WAIT
    if observed.in_service:
        return End(UNCORDONED)
    return Action.ADMIT if observed.granted else End(WITHDRAWN)


def _rebooting(visit: Visit, observed: Observed, now: float) -> Action | End:
    if observed.in_service:
        return End(UNCORDONED)
    if visit.held or not observed.reboot_pending:  # Its configs have been edited, suspended or deleted.
        return Action.CANCEL_REBOOT
    if now >= visit.reboot_by:
        return Action.FAIL_REBOOT
    return Action.WAIT if observed.in_service is None else Action.REBOOT


def _working(visit: Visit, observed: Observed) -> Action | End:
    is_held = visit.stage == Stage.HELD
    if is_held and observed.offer in ("", Stage.RESTORING):
        return End(UNCORDONED)
    if observed.in_service and visit.stage != Stage.VERIFYING:  # What has had its reboot is verified in any case.
        return End(UNCORDONED)
    if is_held and observed.granted and observed.in_service is not None:
        return Action.ADMIT
    if observed.running:
        return Action.WAIT
    if visit.held:
        return Action.HOLD if not is_held or observed.unanswered_failure else Action.WAIT
    return Action.PREPARE_REBOOT if observed.reboot_pending and not visit.reboot_error else End()
