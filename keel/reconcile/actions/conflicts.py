"""Conflicts that only a run shows: two steps or configs that keep undoing each other's edit or kernel value."""

from keel.api.v1 import steps
from keel.reconcile.actions import fastpath
from keel.reconcile.change import Change, Runtime
from keel.reconcile.select import ownership
from keel.render.rendered import RenderedStep
from keel.state.journal import ObservedState


def look_for(runtime: Runtime, part: Change, step: RenderedStep, earlier: ObservedState | None) -> None:
    """Record a conflict that the role's run has shown. `earlier` is the footprint as the run before left it."""
    state, renderer = part.state, runtime.renderer
    if not (part.result and (ours := renderer.claims.get(step.key))):
        return

    def record(other: str, digest: str) -> None:
        part.conflicts_with = steps.config_of(other)
        state.add_conflict(other, digest)
        renderer.add_conflict(step.key, other, digest)

    if earlier and state.observed and step.edited_paths and part.result.changed:
        sharers = renderer.claims.sharers(step.key)
        others = {other: observed for other in sharers if (observed := renderer.record(other).observed)}
        if other := fastpath.undone_config(earlier, state.observed, others):
            record(other, ownership.pair_digest(ours, sharers[other]))
    for other, each in renderer.rendered_steps().items() if part.result.undone else ():
        known_as = f"{each.context['keel_config_namespace']}/{each.context['keel_config_name']}"
        if known_as in part.result.undone and (theirs := renderer.claims.get(other)):
            state.add_undone(other, digest := ownership.pair_digest(ours, theirs))
            # One that only resets another's value is in no conflict: that one's repair ends it.
            if renderer.record(other).undone.get(step.key) == digest:
                record(other, digest)
