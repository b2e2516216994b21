"""Conflicts that only a run shows: two configs that keep undoing each other's edit or kernel value."""

from keel.reconcile.actions import fastpath
from keel.reconcile.change import Change, Runtime
from keel.reconcile.select import ownership
from keel.state.journal import ObservedState


def look_for(runtime: Runtime, change: Change, earlier: ObservedState | None) -> None:
    """Record a conflict that the role's run has shown. `earlier` is the footprint as the run before left it."""
    job, state, renderer = change.job, change.state, runtime.renderer
    if not (change.result and job.rendered and (ours := renderer.claims.get(job.key))):
        return
    if earlier and state.observed and job.rendered.edited_paths and change.result.changed:
        sharers = renderer.claims.sharers(job.key)
        others = {other: observed for other in sharers if (observed := renderer.record(other).observed)}
        if other := fastpath.undone_config(earlier, state.observed, others):
            _record(runtime, change, other, ownership.pair_digest(ours, sharers[other]))
    for other in change.result.undone:
        if theirs := renderer.claims.get(other):
            state.add_undone(other, digest := ownership.pair_digest(ours, theirs))
            # One that only resets another's value is in no conflict: that one's repair ends it.
            if renderer.record(other).undone.get(job.key) == digest:
                _record(runtime, change, other, digest)


def _record(runtime: Runtime, change: Change, other: str, digest: str) -> None:
    change.conflicts_with = other
    change.state.add_conflict(other, digest)
    runtime.renderer.add_conflict(change.job.key, other, digest)
