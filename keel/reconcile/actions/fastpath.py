"""What a run has shown about a config's footprint. Pure."""

from collections.abc import Mapping
from typing import Literal

from keel.engine.request import EnsureResult
from keel.host import footprint
from keel.state.journal import FootprintChange, ObservedState

Digests = Mapping[str, str]


def proves(observed: ObservedState | None, inputs: str, now: Digests, *, check: bool) -> bool:
    """Return whether the role is known to have nothing to do. Check mode can skip tasks, so it proves less."""
    return (
        observed is not None
        and observed.inputs == inputs
        and observed.verified in (("run", "check") if check else ("run",))
        and footprint.same(observed.digests, now)
    )


def after_run(
    previous: ObservedState | None, inputs: str, before: Digests, after: Digests, result: EnsureResult, *, check: bool
) -> ObservedState:
    """Another writer can get in between the role's write and our look, so a change alone verifies nothing.

    A footprint is verified by a run that found nothing to do, or by modules that verify every digest in it. A module
    keeps it from being verified by reporting a digest that does not match.
    """
    verified_digests = {path: digest for path, digest in result.verified.items() if path in after}
    proof = {**before, **verified_digests} if not result.changed else {} if check else verified_digests
    mode: Literal["check", "run"] = "check" if check else "run"
    # Keeping what Ansible saw, and not what we see now, makes a writer in between show as drift.
    digests = dict(before) if result.ok and (check or not result.changed) else {**after, **verified_digests}
    change = previous.change if previous and previous.digests == digests else None
    if result.changed and not check:
        change = FootprintChange(before=dict(before), repair=previous is not None and previous.inputs == inputs)
    at_rest = result.ok and not (result.reboots or result.rebooted_for)  # No file shows what a reboot has changed.
    verified = mode if at_rest and footprint.same(proof, after) else None
    return ObservedState(inputs=inputs, digests=digests, verified=verified, change=change)


def undone_config(earlier: ObservedState, ours: ObservedState, others: Mapping[str, ObservedState]) -> str | None:
    """Return the config whose repair ours has changed, if only others' repairs lie between our last run and this one.

    Digests are compared as values, since configs may spell a path differently.
    """
    if not (ours.change and ours.change.repair):
        return None
    steps = {
        (theirs.change.before.get(path), digest): key
        for key, theirs in others.items()
        if theirs.change and theirs.change.repair
        for path, digest in theirs.digests.items()
    }
    for path, found in ours.change.before.items():
        left = earlier.digests.get(path)
        reached = {left}
        for _ in others if left != found != ours.digests[path] else ():
            if last := next((steps[start, found] for start in reached if (start, found) in steps), None):
                return last
            reached |= {end for start, end in steps if start in reached}
    return None
