"""Steps that have left a config's list. Under Revert the next change reverts them, and its success forgets them.

A reverted step's own units restart last. If a step with a pending restart is renamed, or its unit is moved, all of the
config's units are restarted, since Keel cannot tell where it went.
"""

import contextlib
import dataclasses
import itertools
from dataclasses import dataclass
from pathlib import Path

import structlog

from keel.api.v1 import steps
from keel.errors import KeelError
from keel.host import footprint
from keel.reconcile.actions import ensure, revert
from keel.reconcile.actions.originals import Saver
from keel.reconcile.change import Change, Runtime
from keel.rollback.step_backup import StepRecord
from keel.state import handlers
from keel.state.originals import Originals
from keel.state.revert_record import RevertRecord, Role

log = structlog.get_logger()


def to_revert(runtime: Runtime, change: Change) -> list[str]:
    """Return the keys of those that have changed this node, the last first."""
    config = change.job.resolved.candidate.config
    if isinstance(config, KeelError) or config.spec.deletion_policy != "Revert" or change.job.resolved.audit:
        return []
    records = map(Originals(runtime.settings.state_dir).read, _keys(runtime, change))
    # One that is reverted already may still have its own restart to make.
    changed = (each for each in records if each.paths or each.run or each.undone or _has_changed(each))
    return [each.config for each in sorted(changed, key=lambda each: -each.position)]


def describe(key: str) -> str:
    name = steps.name_in(key)
    return f"{f'the step {name}' if name else 'the earlier type'} is reverted, but for what a step still wants"


def files_of(record: RevertRecord) -> list[str]:
    """Return the files that a step's revert may write."""
    owned = [path + footprint.ITSELF * (path in record.shallow) for path in record.paths]
    return [*owned, *(note.path for role in record.roles.values() for note in role.notes.values() if note.path)]


def units_of(record: RevertRecord) -> list[str]:
    """Return a step's own units. Those of a config that had a type were all its one step's."""
    return record.own_units if steps.name_in(record.config) else record.units


def pass_on_handlers(runtime: Runtime, change: Change) -> None:
    """Give their pending handlers to the new steps of the same role, since a step may only have been renamed."""
    rendered, known = change.job.rendered, change.state.step_names
    assert rendered

    def path(name: str, role: str) -> Path:
        return handlers.path_for(runtime.settings.state_dir, change.job.key, f"{name}/{role}" if name else role)

    new = [(each.name, each.type.role.name) for each in rendered.steps if each.name not in known]
    for name, role in itertools.product({"", *known} - set(rendered.listed), {role for _, role in new}):
        if pending := handlers.load(path(name, role)):
            for theirs in (path(*each) for each in new if each[1] == role):
                handlers.save(theirs, {*pending, *handlers.load(theirs)})
            handlers.forget(path(name, role))


def forget(runtime: Runtime, change: Change) -> None:
    """Pass their originals on to whatever wants them. The config has succeeded without them."""
    rendered, state_dir = change.job.rendered, runtime.settings.state_dir
    assert rendered
    try:
        for key in _keys(runtime, change):
            Saver(runtime.settings).remove_temporaries(key)
            Originals(state_dir).release(key, runtime.renderer.interests())
        change.state.keep_only(rendered.listed)
    except KeelError as error:  # The next success tries again.
        log.warning("removed steps were not forgotten", config=change.job.key, message=error.message)


@dataclass(frozen=True)
class Removal:
    runtime: Runtime
    change: Change
    key: str

    def run(self, part: Change) -> None:
        ensure.wait_for_orphans(self.runtime, self.change.job.key)
        reverting = revert.Revert(self.runtime, self.change, self.key)
        record = reverting.prepare()
        if self.change.backup and (beyond := [each for each in record.roles if not self._files_suffice(each, record)]):
            kept = f"It was reverted, and a rollback does not run {', '.join(beyond)} again."
            ended = StepRecord(type=beyond[0], role=Role(), running=False, ended=True, kept=[kept])
            self.change.backup.step(steps.name_in(self.key)).write(ended)
        reverting.run(part, record, units_of(record))
        if part.result:
            part.result = dataclasses.replace(part.result, notices=tuple(record.kept))

    def _files_suffice(self, name: str, record: RevertRecord) -> bool:
        with contextlib.suppress(KeelError):
            config_type = self.runtime.renderer.types.with_digest(record.roles[name].bundle).get(name)
            return not (config_type.no_rollback or config_type.rolls_back_with_revert)
        return False


def _has_changed(record: RevertRecord) -> bool:
    return any(role.changed for role in record.roles.values())


def _keys(runtime: Runtime, change: Change) -> list[str]:
    rendered, key = change.job.rendered, change.job.key
    assert rendered
    names = [name for name in change.state.step_names if name not in rendered.listed]
    had_a_type = rendered.has_steps and Originals(runtime.settings.state_dir).has(key)
    return [*(steps.key_of(key, name) for name in names), *[key] * had_a_type]
