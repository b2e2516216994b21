"""Revert a config from what was recorded. Each step that is done leaves the record, so a retry goes on from there."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path

from pydantic import JsonValue

from keel.api.v1 import status
from keel.engine.request import EnsureRequest, EnsureResult, Inventory
from keel.errors import CancelledError, KeelError
from keel.host import paths
from keel.reconcile.actions import masking, originals
from keel.reconcile.change import Change, Runtime
from keel.registry.types import ConfigType
from keel.render import render
from keel.render.render import RenderedConfig
from keel.state import revert_notes, snapshots, store
from keel.state.originals import Originals
from keel.state.revert_record import NewOwner, RevertRecord, Role
from keel.state.sensitive import SensitivePaths


class _RoleFailedError(Exception):
    """The result says why."""


class Revert:
    """Reverts one deleted config, and leaves in the change the units that it named when it last ran."""

    def __init__(self, runtime: Runtime, change: Change) -> None:
        self._runtime, self._change = runtime, change
        self._settings, self._types = runtime.settings, runtime.renderer.types
        self._resolved, self._key = change.job.resolved, change.job.key
        self._originals = Originals(runtime.settings.state_dir)
        self._result = EnsureResult(ok=True, changed=False, needs_restart=False)

    def run(self) -> EnsureResult:
        record, state = originals.Saver(self._settings).read(self._key), self._change.state
        self._prepare(record)
        units = self._change.units = tuple(record.units)
        was_pending = state.restart_pending
        state.begin_ensure(units, None if record.roles else list(record.paths))
        try:
            for name in reversed(record.roles):
                self._run_tasks(record, name, "before_revert")
            self._restore(record)
            for name in reversed(list(record.roles)):
                self._run_tasks(record, name, "revert")
                self._originals.pass_on_writes(record, name)
                del record.roles[name]
                self._originals.write(record)
        except _RoleFailedError:
            pass
        except KeelError as error:
            self._result = dataclasses.replace(self._result, ok=False, reason=error.reason, message=error.message)
        result = self._result
        if result.ok and units and (result.needs_restart or was_pending):
            units = self._change.units = self._still_there(units)
        state.end_ensure(units, changed=result.needs_restart, ok=result.ok, interrupted=result.interrupted)
        reason, message = _summary(record) if result.ok else (result.reason, result.message)
        return dataclasses.replace(result, reason=reason, message=message)

    def _prepare(self, record: RevertRecord) -> None:
        """Leave in the record only what is this config's to undo."""
        if not self._originals.has(self._key):
            return
        record.roles = {name: role for name, role in record.roles.items() if role.changed and not record.predates}
        record.undone |= any(each.unsaved != originals.PREDATES for each in record.paths.values())
        record.undone |= any(role.reverts for role in record.roles.values())
        if record.paths or record.roles:
            self._originals.hand_over(record, list(self._new_owners(record)))
        for name, role in list(record.roles.items()):
            if role.beyond_reach:
                _keep(record, f"The type {name} has no tasks/revert.yml, so {role.beyond_reach} is left as it is.")
            if not role.reverts:
                del record.roles[name]
            # A restart would start again what the revert stops.
            stopped = {subject for subject, note in role.notes.items() if note.found is False}
            record.units = [unit for unit in record.units if f"active:{unit}" not in stopped]
        self._originals.write(record)

    def _new_owners(self, record: RevertRecord) -> Iterator[NewOwner]:
        rendered_configs = self._runtime.renderer.rendered_configs()
        for key in sorted({*rendered_configs, *self._originals.configs()} - {self._key}):
            theirs = RevertRecord(key)
            with contextlib.suppress(KeelError):  # Its own revert reports a record that cannot be read.
                theirs = originals.Saver(self._settings).read(key)
            if claim := self._runtime.renderer.interest(key):
                wants, rendered = theirs.wants, rendered_configs.get(key)
                if rendered and rendered.params_digest not in wants:
                    wants = [rendered.params_digest, *self._ask(key, rendered, record)]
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

    def _ask(self, key: str, rendered: RenderedConfig, record: RevertRecord) -> list[str]:
        """Return what a config that has yet to run will want, which its role shows in check mode."""
        if not (rendered.type.name in record.roles and record.roles[rendered.type.name].notes):
            return []
        request = self._request(
            key, rendered.type, rendered.role_variables, revert_notes.RevertNotes(rendered.type.name)
        )
        request = dataclasses.replace(request, check=True, inventory=Inventory.of(rendered))
        if (result := self._run_role(request)).interrupted:
            if self._runtime.cancelled():
                raise CancelledError
            raise KeelError(reason=result.reason, message=f"Cannot tell what {key} still needs. {result.message}")
        assert request.notes_file
        return revert_notes.decode(store.read_bytes(request.notes_file)).wants

    def _restore(self, record: RevertRecord) -> None:
        absent = {realpath for realpath, original in record.paths.items() if original.found.kind == "absent"}
        for realpath in [*sorted(record.paths.keys() - absent), *sorted(absent, reverse=True)]:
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
        elif not owned and now.kind != "directory" and now not in (original.found, original.left):
            _keep(record, f"{realpath} is left as it is: something else has changed it since this config wrote it.")
        else:
            try:
                snapshots.restore(file, original.found, self._originals.directory(self._key))
            finally:
                if snapshots.take(file) != now:
                    self._result = dataclasses.replace(self._result, changed=True, needs_restart=True)
            if original.found.kind != "directory":
                SensitivePaths(self._settings.state_dir).discard(realpath)

    def _run_tasks(self, record: RevertRecord, name: str, tasks: str) -> None:
        role = record.roles[name]
        config_type = self._types.with_digest(role.bundle).get(name)
        if not config_type.has_tasks(tasks):
            if tasks == "revert":
                _keep(record, f"The type {name} has lost its tasks/revert.yml, so what it changed is left as it is.")
            return
        own, ref = revert_notes.own_subject(name, ""), self._resolved.ref
        notes = {
            subject.removeprefix(own): each.found for subject, each in role.notes.items() if subject.startswith(own)
        }
        variables = self._secrets(name, role) | role.variables
        variables |= {"keel_notes": notes, "keel_reverting": True}
        variables |= {"keel_config_name": ref.name, "keel_config_namespace": ref.namespace}
        variables |= {"keel_config": {"name": ref.name, "namespace": ref.namespace}}
        variables |= {"keel_sensitive": bool(role.withheld)}
        request = self._request(self._key, config_type, variables, revert_notes.RevertNotes(name, role.notes))
        missing = tuple(each for each in role.withheld if each not in variables)
        inventory = Inventory(role.node_name, tuple(role.groups), role.host_vars, role.defaults)
        result = self._run_role(dataclasses.replace(request, tasks=tasks, missing=missing, inventory=inventory))
        for sentence in result.kept:
            _keep(record, f"The type {name} could not undo all that it did." if _may_quote(role) else sentence)
        if role.withheld and result.reason != "SecretUnavailable":
            result = masking.without_output(result, built_in=config_type.built_in)
        restart = self._result.needs_restart or (result.changed and result.needs_restart)
        changed = self._result.changed or result.changed
        self._result = dataclasses.replace(result, changed=changed, needs_restart=restart)
        if not result.ok:
            self._keep_progress(record, role)
            raise _RoleFailedError

    def _run_role(self, request: EnsureRequest) -> EnsureResult:
        return self._runtime.engine.ensure(request, self._runtime.cancelled)

    def _keep_progress(self, record: RevertRecord, role: Role) -> None:
        with contextlib.suppress(OSError, ValueError, KeelError):  # The role's own failure is the one to report.
            notes = revert_notes.decode(
                store.read_bytes(self._originals.directory(self._key) / originals.NOTES_FILE)
            ).notes
            role.notes |= {each: note for each, note in notes.items() if each.startswith(f"{revert_notes.UNDONE}:")}
            self._originals.write(record)

    def _secrets(self, name: str, role: Role) -> dict[str, JsonValue]:
        """Return the params that were not recorded, if they can still be rendered."""
        config, inputs = self._resolved.candidate.config, self._resolved.candidate.inputs
        if role.withheld and not isinstance(config, KeelError) and config.spec.type == name:
            with contextlib.suppress(KeelError):
                registry = self._types.with_digest(role.bundle)
                rendered = render.render(
                    config, registry, self._runtime.source.facts(), inputs if isinstance(inputs, tuple) else ()
                )
                return {each: value for each, value in rendered.extra_variables.items() if each in role.withheld}
        return {}

    def _request(
        self, owner: str, config_type: ConfigType, variables: dict[str, JsonValue], run_notes: revert_notes.RevertNotes
    ) -> EnsureRequest:
        file: Path = self._originals.directory(self._key) / originals.NOTES_FILE
        store.write(file, run_notes.encode())
        timeout = self._resolved.timeout or self._settings.timeout
        facts = self._runtime.source.facts().to_json()
        return EnsureRequest(
            owner,
            config_type.role,
            variables,
            facts,
            config_type.gather_facts,
            timeout,
            notes_file=file,
            version=config_type.version,
        )

    def _still_there(self, units: tuple[str, ...]) -> tuple[str, ...]:
        """A unit that went with its file or its package, or is masked again, can never be restarted."""
        systemd = self._runtime.systemd
        try:
            systemd.reload_units()
            return tuple(unit for unit in units if systemd.state(unit).load not in ("not-found", "masked"))
        except KeelError:  # The restart meets the same fault, and reports it.
            return units


def _may_quote(role: Role) -> bool:
    """A path never comes from a Secret, but the name of a package or a unit can."""
    return bool(role.withheld) and not all(note.path for note in role.notes.values())


def _keep(record: RevertRecord, sentence: str) -> None:
    if sentence not in record.kept:
        record.kept.append(sentence)


def _summary(record: RevertRecord) -> tuple[str, str]:
    passed = [f"What {', '.join(record.passed)} also wants is left to it."] if record.passed else []
    if not record.undone:
        otherwise = f"The host is left alone: {originals.PREDATES}." if record.predates else status.NEVER_CHANGED
        return "NothingRecorded", " ".join(record.kept) or otherwise
    return "PartlyReverted" if record.kept else "", " ".join([*record.kept, *passed])
