"""Which reboots a change still needs, and which it must not get again. Pure."""

from collections.abc import Sequence

from keel.engine.request import EnsureResult, RebootRequest
from keel.errors import KeelError
from keel.reconcile.select.resolve import Resolved
from keel.state.journal import RebootCause, Reboots

MOST = 3
REQUIRED = "RebootRequired"
LOOP = "RebootLoop"
TRIAL_FAILURES = ("TrialBootFailed", "TrialNotStarted")
AFTER_A_CHANGE = RebootRequest("disruption", "spec.disruption is Reboot.", observed=False)


def current(stored: Reboots | None, resolved: Resolved, boot_id: str) -> Reboots:
    """Bring the record up to this boot and this change. What the host needs stays pending through an edit."""
    known = after_boot(stored, boot_id) if stored else Reboots(revision=resolved.revision, boot_id=boot_id)
    change = {"revision": resolved.revision, "role_digest": resolved.role_digest}
    request = resolved.candidate.run_request
    if (known.revision, known.role_digest) != (resolved.revision, resolved.role_digest):
        return known.model_copy(update=change | {"run_request": request, "done": (), "count": 0})
    asked_again = request not in (None, known.run_request)
    return known.model_copy(update={"run_request": request, "count": 0}) if asked_again else known


def after_boot(stored: Reboots, boot_id: str) -> Reboots:
    """Any reboot does for a role that asked. For what the host shows only Keel's own counts, as a try."""
    if stored.boot_id == boot_id:
        return stored
    had = (signal for signal, cause in stored.pending.items() if stored.requested or not cause.observed)
    done, count = tuple(dict.fromkeys([*stored.done, *had])), stored.count + (stored.requested and bool(stored.pending))
    return stored.model_copy(
        update={"boot_id": boot_id, "pending": {}, "requested": False, "done": done, "count": count}
    )


def in_vain(known: Reboots, requests: Sequence[RebootRequest]) -> list[RebootRequest]:
    """Return the requests that another reboot would not help."""
    return [each for each in requests if each.signal in known.done or known.count >= MOST]


def asking(known: Reboots, requests: Sequence[RebootRequest]) -> Reboots:
    useless = in_vain(known, requests)
    causes = {
        each.signal: RebootCause(message=each.message, observed=each.observed, trial=each.trial)
        for each in requests
        if each not in useless
    }
    return known.model_copy(update={"pending": known.pending | causes})


def after_run(known: Reboots, result: EnsureResult, *, check: bool) -> Reboots:
    """Take a run's requests. One that has reached the end also shows which causes are gone."""
    if check and result.changed:  # Its requests may be for a change that is never made.
        return known
    if result.ok and not (result.awaits_reboot or result.unchecked):
        named = {*result.rebooted_for, *(each.signal for each in result.reboots)}
        pending = {signal: cause for signal, cause in known.pending.items() if not cause.observed}
        done = tuple(each for each in known.done if each in named)
        count = known.count if result.reboots or pending else 0
        known = known.model_copy(update={"pending": pending, "done": done, "count": count})
    return asking(known, [each for each in result.reboots if each.observed or not check])


def to_store(known: Reboots) -> Reboots | None:
    return known if known.pending or known.done or known.count or known.on_trial else None


def loop_error(known: Reboots, requests: Sequence[RebootRequest]) -> KeelError:
    causes = " ".join(dict.fromkeys(each.message for each in requests))
    if all(each.signal in known.done for each in requests):
        return KeelError(reason=LOOP, message=f"A reboot has not helped, so Keel makes no other. {causes}")
    fix = "Edit the config, or use keel run."
    return KeelError(reason=LOOP, message=f"The node has rebooted {MOST} times, so Keel stops. {fix} {causes}")
