"""What a node says of its maintenance: in each config's entry, and in its answer to the controller. Pure."""

from keel.api.v1 import maintenance, status
from keel.api.v1.nodeadmission import Answer, Stage
from keel.api.v1.status import MaintenanceRequest, Phase
from keel.maintenance import obstacles
from keel.reconcile.maintenance import machine
from keel.reconcile.needs import Need
from keel.reconcile.select.admission import Notice
from keel.state.visit import Kind, Request, Visit

AWAITING = "AwaitingMaintenance"
_PHASES: dict[Kind, Phase] = {
    "change": Phase.WAITING,
    "retry": Phase.FAILED,
    "drift": Phase.DRIFTED,
    "upstream": Phase.APPLIED,
}
_CAUSES: dict[Kind, str] = {
    "change": "The change",
    "retry": "Another try",
    "drift": "The host has drifted, and its repair",
    "upstream": "The host has updates or a reboot pending, and",
}
_IN_A_VISIT = {
    Stage.CHANGING: ("Admitted", "The node is in maintenance, and is being changed."),
    Stage.REBOOTING: ("Rebooting", "The node is rebooting."),
    Stage.VERIFYING: ("Rebooting", "The node has rebooted, and is being verified."),
    Stage.HELD: (AWAITING, "The node is held in maintenance, and goes on once that is fixed."),
}


def of_request(visit: Visit, request: Request, *, obstacle: str, has_failed: bool) -> Notice:
    """`obstacle` is what the node itself knows to be in the way."""
    asked = MaintenanceRequest(requested=visit.ticket, disruption=request.disruption, after=request.after or None)
    if request.admitted and visit.stage in _IN_A_VISIT:
        reason, message = _IN_A_VISIT[visit.stage]
        phase = Phase.FAILED if has_failed and visit.stage == Stage.HELD else Phase.WAITING
        return Notice(request.revision, phase, reason, f"{message} {obstacle or visit.message}", asked)
    reason, message = AWAITING, f"{_CAUSES[request.kind]} waits for maintenance. {obstacle or 'See keel maintenance.'}"
    if visit.stage == Stage.ACCEPTED and maintenance.drains(request.disruption):
        reason, message = "Draining", f"The node is being drained. {obstacle}"
    return Notice(request.revision, _PHASES[request.kind], request.reason or reason, message, asked)


def answer_to(ticket: str, visit: Visit) -> Answer | None:
    """Return None for an offer that is neither accepted nor refused yet."""
    if visit.previous and visit.previous.ticket == ticket:
        return visit.previous
    if ticket != visit.ticket:
        return Answer(ticket=ticket, stage=Stage.DONE, reason=machine.WITHDRAWN)
    if visit.stage is None:
        return None
    reason, message = "", visit.message
    if visit.stage == Stage.HELD:
        reason = visit.reboot_error[0] if visit.reboot_error else "ChangeFailed"
        message = " ".join(f"{key}: {cause}" for key, cause in visit.held.items())
    boot_id = visit.boot_id if visit.has_rebooted else ""
    return Answer(ticket=ticket, stage=visit.stage, boot_id=boot_id, reason=reason, message=status.one_line(message))


def of_a_pause(revision: str, need: Need) -> Notice:
    assert need.not_before
    then = obstacles.when(need.not_before)
    if need.kind == "drift":
        message = (
            f"The host has drifted again, and drift gets maintenance once a day, next at {then}. "
            "Find the other writer, or use keel run."
        )
        return Notice(revision, Phase.DRIFTED, "Contested", message)
    message = f"{_CAUSES[need.kind]} asks for maintenance at {then}, or after keel run."
    return Notice(revision, _PHASES[need.kind], need.reason or AWAITING, message)
