"""Revert a config from what was recorded. What is done leaves the record, so a retry goes on from there.

The latest type goes first. An added type with no revert.yml is PartlyReverted if it edits files, or if its footprint is
not complete and it does not declare rollback.possible. The last run's services restart if more than a package's hold or
mark has changed, except those that the revert has stopped, masked or removed.
"""

import contextlib
import dataclasses
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from keel.api.v1 import status, steps
from keel.engine.request import EnsureResult
from keel.errors import CancelledError, KeelError
from keel.host import mounts, paths
from keel.reconcile import history
from keel.reconcile.actions import ensure, originals, roles
from keel.reconcile.change import Change, Runtime
from keel.registry.catalog import Registry
from keel.render import render
from keel.render import steps as listed_steps
from keel.render.rendered import RenderedStep
from keel.state import revert_notes, snapshots, store
from keel.state.journal import PendingCheck
from keel.state.originals import Originals
from keel.state.revert_record import NewOwner, Original, RevertRecord, Role
from keel.state.sensitive import SensitivePaths

# Such a file is for the next boot. If a live value goes back too, the role asks for the restart.
_KERNEL_DROPIN = re.compile(r".*/(sysctl|modprobe|modules-load)\.d/(zz|00)-keel-[^/]+\.conf")


class _RoleFailedError(Exception):
    """The result says why."""


class Deletion:
    """Reverts a deleted config, its last step first, and leaves in the change the units that it named when it ran."""

    def __init__(self, runtime: Runtime, change: Change) -> None:
        self._runtime, self._change = runtime, change
        self._originals = Originals(runtime.settings.state_dir)
        self._was_pending = change.state.restart_pending
        self.keys = self._originals.of_config(change.job.key) or [change.job.key]
        self.keys.sort(key=lambda key: -self._originals.read(key).position)

    def revert_step(self, key: str, part: Change) -> None:
        reverting = Revert(self._runtime, self._change, key)
        record = reverting.prepare()
        self._change.units = self._units()
        reverting.run(part, record, record.own_units)

    def finish(self) -> None:
        change, units = self._change, self._units()
        assert change.result
        if units and (change.needs_restart or self._was_pending):
            units = still_there(self._runtime, units)
        change.units = units
        change.state.end_ensure(units, changed=False, ok=True, interrupted=False)
        reason, message = _summary(list(map(self._originals.read, self.keys)))
        change.result = dataclasses.replace(change.result, reason=reason, message=message)

    def _units(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(unit for key in self.keys for unit in self._originals.read(key).units))


class Revert:
    """Reverts one step."""

    def __init__(self, runtime: Runtime, change: Change, key: str) -> None:
        self._runtime, self._change, self._key = runtime, change, key
        self._settings, self._resolved = runtime.settings, change.job.resolved
        self._originals = Originals(runtime.settings.state_dir)
        self._notes_file = self._originals.directory(key) / originals.NOTES_FILE
        self._result = EnsureResult(ok=True, changed=False, needs_restart=False)
        self._paths: list[str] = []
        self._packages: list[str] = []

    def prepare(self) -> RevertRecord:
        """Return the record, with only what is this step's to undo."""
        record = originals.Saver(self._settings).read(self._key)
        if not self._originals.has(self._key):
            return record
        record.roles = {name: role for name, role in record.roles.items() if role.changed and not record.predates}
        record.undone |= any(each.unsaved != originals.PREDATES for each in record.paths.values())
        record.undone |= any(role.reverts for role in record.roles.values())
        if record.paths or record.roles:
            self._originals.hand_over(record, list(self._new_owners(record)))
        stopped = {key for role in record.roles.values() for key, note in role.notes.items() if note.found is False}
        for name, role in list(record.roles.items()):
            if role.beyond_reach:
                _keep(record, f"The type {name} has no tasks/revert.yml, so {role.beyond_reach} is left as it is.")
            if not role.reverts:
                del record.roles[name]
        staying = self._change.job.rendered.listed if self._change.job.rendered else ()
        others = {key for key in self._originals.of_config(self._resolved.ref.key) if steps.name_in(key) not in staying}
        for each in (*map(self._originals.read, others - {self._key}), record):
            # A restart would start again what the revert stops.
            each.units = [unit for unit in each.units if f"active:{unit}" not in stopped]
            each.own_units = [unit for unit in each.own_units if f"active:{unit}" not in stopped]
            self._originals.write(each)
        return record

    def run(self, part: Change, record: RevertRecord, own_units: Sequence[str]) -> None:
        """Leave the result in `part`, which is the step's share of the change."""
        change, written = self._change, None if record.roles else list(record.paths)
        part.units = tuple(own_units)
        if change.job.rendered and change.job.rendered.probe and (record.paths or record.roles):
            change.state.note_check(PendingCheck())
        change.state.begin_ensure(change.units, written)
        part.state.begin_ensure(part.units, written)
        try:
            for name in reversed(record.roles):
                self._run_tasks(record, name, "before_revert")
            self._restore(record)
            for name in reversed(list(record.roles)):
                self._run_tasks(record, name, "revert")
                if any(each.trial for each in self._result.reboots):
                    continue  # A trial that fails brings its files back, so the role stays on record until one passes.
                self._originals.pass_on_writes(record, name)
                del record.roles[name]
                self._originals.write(record)
        except _RoleFailedError:
            pass
        except KeelError as error:
            self._result = dataclasses.replace(self._result, ok=False, reason=error.reason, message=error.message)
        done = dataclasses.replace(self._result, packages=tuple(self._packages))
        history.note_step(self._runtime, change, done, self._paths)
        change.end_step(part, self._result)
        ensure.take_result(self._runtime, part, self._result)

    def _new_owners(self, record: RevertRecord) -> Iterator[NewOwner]:
        rendered_steps = self._runtime.renderer.rendered_steps()
        for key in sorted({*rendered_steps, *self._originals.configs()} - {self._key}):
            theirs = RevertRecord(key)
            with contextlib.suppress(KeelError):  # Its own revert reports a record that cannot be read.
                theirs = originals.Saver(self._settings).read(key)
            if claim := self._runtime.renderer.interest(key):
                wants, rendered = theirs.wants, rendered_steps.get(key)
                if rendered and rendered.params_digest not in wants:
                    wants = [rendered.params_digest, *self._ask(rendered, record)]
                yield NewOwner(key, claim.paths, claim.owns, wants)
            else:  # It may be on its way out too, and must not put this config's file back.
                yield NewOwner(
                    key,
                    [realpath for realpath in theirs.paths if self._is_written_over(record, theirs, realpath)],
                    (),
                    (),
                )

    def _is_written_over(self, ours: RevertRecord, theirs: RevertRecord, realpath: str) -> bool:
        later, earlier = theirs.paths[realpath], ours.paths.get(realpath)
        return bool(earlier and earlier.at < later.at and snapshots.take(self._file(realpath)) == later.left)

    def _file(self, realpath: str) -> Path:
        return paths.resolve(self._settings.root, realpath, follow_last=False)

    def _ask(self, step: RenderedStep, record: RevertRecord) -> list[str]:
        """Return what a step that has yet to run will want, which its role shows in check mode."""
        if not (step.type.name in record.roles and record.roles[step.type.name].notes):
            return []
        store.write(self._notes_file, revert_notes.RevertNotes(step.type.name).encode())
        request = roles.request_for(self._runtime, step, self._resolved.timeout)
        request = dataclasses.replace(request, check=True, notes_file=self._notes_file)
        if (result := self._runtime.engine.ensure(request, self._runtime.cancelled)).interrupted:
            if self._runtime.cancelled():
                raise CancelledError
            message = f"Cannot tell what {steps.describe(step.key)} still needs. {result.message}"
            raise KeelError(reason=result.reason, message=message)
        return revert_notes.decode(store.read_bytes(self._notes_file)).wants

    def _restore(self, record: RevertRecord) -> None:
        absent = {realpath for realpath, original in record.paths.items() if original.found.kind == "absent"}
        no_directories = {path for path, original in record.paths.items() if original.found.kind in ("file", "link")}
        in_the_way = {each for each in absent if not no_directories.isdisjoint(map(str, Path(each).parents))}
        first, last = (sorted(each, reverse=True) for each in (in_the_way, absent - in_the_way))
        for realpath in [*first, *sorted(record.paths.keys() - absent), *last]:
            try:
                self._restore_path(record, realpath)
            except OSError as error:
                message = f"Cannot put back {realpath}: {error.strerror}. Fix that on the host; Keel tries again."
                raise KeelError(reason="RestoreFailed", message=message) from error
        if record.paths:
            record.paths = {}
            self._originals.write(record)

    def _restore_path(self, record: RevertRecord, realpath: str) -> None:
        original, file = record.paths[realpath], self._file(realpath)
        now = snapshots.take(file)
        owned = any(f"{realpath}/".startswith(f"{each}/") for each in record.owns)
        if original.unsaved:
            if now != original.found and original.unsaved != originals.PREDATES:
                _keep(record, f"{realpath} is left as it is: {original.unsaved}.")
        elif realpath in record.shallow and (obstacle := _obstacle(file, original, now)):
            _keep(record, f"{realpath} is left as it is: {obstacle}.")
        elif not owned and now.kind != "directory" and now not in (original.found, original.left):
            _keep(record, f"{realpath} is left as it is: something else has changed it since this config wrote it.")
        else:
            try:
                snapshots.restore(file, original.found, self._originals.directory(self._key))
            finally:
                if snapshots.take(file) != now:
                    self._paths.append(realpath)
                    restart = self._result.needs_restart or not _KERNEL_DROPIN.fullmatch(realpath)
                    self._result = dataclasses.replace(self._result, changed=True, needs_restart=restart)
            if original.found.kind != "directory":
                SensitivePaths(self._settings.state_dir).discard(realpath)

    def _run_tasks(self, record: RevertRecord, name: str, tasks: str) -> None:
        role = record.roles[name]
        registry = self._runtime.renderer.types.with_digest(role.bundle)
        config_type = registry.get(name)
        if not config_type.has_tasks(tasks):
            if tasks == "revert":
                _keep(record, f"The type {name} has lost its tasks/revert.yml, so what it changed is left as it is.")
            return
        store.write(self._notes_file, revert_notes.RevertNotes(name, role.notes).encode())
        present = self._as_it_renders(registry) if role.withheld else None
        timeout = self._resolved.timeout
        reverter = roles.Reverter(
            self._runtime, self._key, config_type, role, self._notes_file, timeout, present, self._resolved
        )
        result = reverter.run(tasks)
        self._packages += result.packages
        self._paths += [note.path for note in role.notes.values() if note.path and result.changed]
        for sentence in result.kept:
            _keep(record, sentence)
        restart = self._result.needs_restart or (result.changed and result.needs_restart)
        changed = self._result.changed or result.changed
        requests = (*self._result.reboots, *result.reboots)
        self._result = dataclasses.replace(result, changed=changed, needs_restart=restart, reboots=requests)
        if not result.ok:
            self._keep_progress(record, role)
            raise _RoleFailedError

    def _keep_progress(self, record: RevertRecord, role: Role) -> None:
        with contextlib.suppress(OSError, ValueError, KeelError):  # The role's own failure is the one to report.
            notes = revert_notes.decode(store.read_bytes(self._notes_file)).notes
            role.notes |= {each: note for each, note in notes.items() if each.startswith(f"{revert_notes.UNDONE}:")}
            self._originals.write(record)

    def _as_it_renders(self, registry: Registry) -> RenderedStep | None:
        config, inputs = self._resolved.candidate.config, self._resolved.candidate.inputs
        known, facts = inputs if isinstance(inputs, tuple) else (), self._runtime.source.facts()
        with contextlib.suppress(KeelError):
            for step in () if isinstance(config, KeelError) else listed_steps.of(config):
                if step.key == self._key:
                    return render.render_step(step, registry, facts, known)
        return None


def still_there(runtime: Runtime, units: tuple[str, ...]) -> tuple[str, ...]:
    """A unit that went with its file or its package, or is masked again, can never be restarted."""
    try:
        runtime.systemd.reload_units()
        return tuple(unit for unit in units if runtime.systemd.state(unit).load not in ("not-found", "masked"))
    except KeelError:  # The restart meets the same fault, and reports it.
        return units


def _obstacle(file: Path, original: Original, now: snapshots.Snapshot) -> str:
    """Return why a directory or link cannot go back without harm to what is others'."""
    if now.kind not in ("absent", original.found.kind, (original.left or now).kind):
        return "something else has replaced it since this config wrote it"
    if now.kind != "directory" or original.found.kind == "directory":
        return ""
    if mounts.is_point(file):
        return "it is a mount point"
    return "others have put files in it" if any(file.iterdir()) else ""


def _keep(record: RevertRecord, sentence: str) -> None:
    if sentence not in record.kept:
        record.kept.append(sentence)


def _summary(records: Sequence[RevertRecord]) -> tuple[str, str]:
    own = {each.config for each in records}
    kept = list(dict.fromkeys(sentence for each in records for sentence in each.kept))
    takers = sorted({steps.config_of(key) for each in records for key in each.passed if key not in own})
    passed = [f"What {', '.join(takers)} also wants is left to it."] if takers else []
    if not any(each.undone for each in records):
        predates = any(each.predates for each in records)
        otherwise = f"The host is left alone: {originals.PREDATES}." if predates else status.NEVER_CHANGED
        return "NothingRecorded", " ".join(kept) or otherwise
    return "PartlyReverted" if kept else "", " ".join([*kept, *passed])
