"""Save what a role is about to change, and afterwards keep only what it did change."""

import contextlib
import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path

import structlog

from keel.engine.request import EnsureResult
from keel.errors import KeelError
from keel.host import atomic, footprint, paths
from keel.reconcile.actions import roles
from keel.reconcile.job import Job
from keel.reconcile.record import ConfigState
from keel.reconcile.settings import Settings
from keel.render.rendered import RenderedConfig, RenderedStep
from keel.state import originals, path_notes, revert_notes, snapshots, store
from keel.state.originals import Originals
from keel.state.revert_record import Original, RevertRecord, Role, Run
from keel.state.sensitive import SensitivePaths
from keel.state.snapshots import Snapshot

NOTES_FILE = originals.NOTES_FILE
PREDATES = "this config ran here before Keel saved originals"

_MAY_BE_SECRET = "what it held may have been a Secret, so no copy was kept"

Claims = Callable[[bool], Mapping[str, Collection[str]]]
"""Returns the paths that each config or step on the node writes, or with True only those that it owns."""

log = structlog.get_logger()


class Saver:
    """Only a config that asks for Revert fails when something cannot be saved."""

    def __init__(self, settings: Settings) -> None:
        self._root = settings.root
        self._originals = Originals(settings.state_dir)
        self._sensitive_paths = SensitivePaths(settings.state_dir)

    def begin(self, job: Job, step: RenderedStep, state: ConfigState, claims: Claims) -> Path | None:
        """Return the file for the role's notes, if it has a use for one."""
        assert job.rendered
        key, config = step.key, job.resolved.candidate.config
        required = not isinstance(config, KeelError) and config.spec.deletion_policy == "Revert"
        with _tolerating(key, unless=required):
            record = self.read(key)
            if record.predates is None:
                record.predates = not step.name and not state.step_names and _has_run(job, state)
            record.undone, record.passed, record.kept = False, [], []
            _note_position(record, job.rendered, step)
            record.owns = sorted(footprint.realpaths(self._root, step.owned_paths or ()))
            shallow = footprint.realpaths(self._root, filter(footprint.is_shallow, step.owned_files))
            record.shallow = sorted(shallow | (record.paths.keys() - set(record.owns)).intersection(record.shallow))
            role = record.roles[step.type.name] = roles.describe(record.roles.pop(step.type.name, Role()), step)
            hidden = self._hidden(record, step)
            owned = step.owned_files
            files_only = step.type.files_only
            realpaths = [
                realpath for realpath in self._realpaths(owned, files_only, required) if realpath not in record.paths
            ]
            found = {realpath: self._save(record, realpath, realpath in hidden, required) for realpath in realpaths}
            written = sorted(footprint.realpaths(self._root, step.written_paths or ()))
            record.run = Run(step.type.name, [*owned, *self._still_ours(record, step)], found, files_only, written)
            self._originals.write(record)
            if role.reverts and not record.predates:
                run_notes = revert_notes.RevertNotes(step.type.name, role.notes, [], step.sensitive, hidden, required)
                run_notes.secrets = revert_notes.secrets_of(step.secrets)
                run_notes.key, run_notes.saved = key, list(record.paths)
                if step.read_paths:
                    run_notes.claims = self._claims_below(step, claims(False))
                    run_notes.owned = sorted(set().union(*self._claims_below(step, claims(True)).values()))
                store.write(self._originals.directory(key) / NOTES_FILE, run_notes.encode())
                return self._originals.directory(key) / NOTES_FILE
        return None

    def end(self, key: str, result: EnsureResult) -> None:
        """Keep the originals of what the run changed. If this fails, the next reader of the record does it."""
        with _tolerating(key):
            record = self._originals.read(key)
            if record.run:
                if result.ok:
                    record.clean = []
                self._record_changes(record, record.run, changed=result.changed)
                self._originals.write(record)

    def note_units(self, config: RenderedConfig, step: RenderedStep) -> None:
        with _tolerating(step.key):
            if self._originals.has(step.key):
                _note_position(record := self._originals.read(step.key), config, step)
                self._originals.write(record)

    def read(self, key: str) -> RevertRecord:
        """Return the record, with a run that was cut off counted in."""
        record = self._originals.read(key)
        if record.run:
            self.remove_temporaries(key)
            self._record_changes(record, record.run, changed=True)
            self._originals.write(record)
        return record

    def remove_temporaries(self, key: str) -> None:
        """Remove those of a run that was cut off. They may hold a Secret, and no later write need come."""
        with contextlib.suppress(KeelError):  # Whoever needs the record reports that it cannot be read.
            run = self._originals.read(key).run
            for realpath in run.written if run else ():
                with contextlib.suppress(OSError):
                    atomic.remove_stale_temporaries(self._file(realpath))

    def _record_changes(self, record: RevertRecord, run: Run, *, changed: bool) -> None:
        # Whatever differs after a run that has reported no change is another writer's.
        record.paths |= {realpath: each for realpath, each in run.found.items() if each.unsaved == PREDATES}
        for realpath in dict.fromkeys([*run.found, *self._realpaths(run.paths, run.files_only)]) if changed else ():
            original = record.paths.get(realpath) or run.found.get(realpath) or Original(Snapshot(), time.time_ns())
            with contextlib.suppress(OSError):
                original.left = snapshots.take(self._file(realpath))
            if original.left != original.found:
                record.paths[realpath] = original
        role = record.roles[run.type]
        role.changed |= changed
        record.wants = [role.inputs]
        with contextlib.suppress(FileNotFoundError):
            run_notes = revert_notes.decode(store.read_bytes(self._originals.directory(record.config) / NOTES_FILE))
            record.wants += run_notes.wants
            for realpath, note in revert_notes.of_kind(run_notes.notes, revert_notes.PATH).items():
                del run_notes.notes[path_notes.subject(realpath)]
                if changed:
                    self._record_noted(record, realpath, note)
            if changed:
                role.notes |= run_notes.notes
            # A module takes out Secrets that were once noted.
            for subject in role.notes.keys() & run_notes.notes.keys():
                role.notes[subject].found = run_notes.notes[subject].found
                if run_notes.notes[subject].left == revert_notes.DROPPED:
                    del role.notes[subject]
        record.run = None

    def _record_noted(self, record: RevertRecord, realpath: str, note: revert_notes.Note) -> None:
        original = record.paths.pop(realpath, None)
        if original is None:
            original = Original(Snapshot(**note.found), note.at, unsaved=note.left)
            if original.found.is_regular and self._sensitive_paths.matches([realpath], ""):
                original.unsaved = _MAY_BE_SECRET
        with contextlib.suppress(OSError):
            original.left = path_notes.take(self._root, realpath)
        if original.left != original.found:
            record.paths[realpath] = original

    def _claims_below(self, step: RenderedStep, claims: Mapping[str, Collection[str]]) -> dict[str, list[str]]:
        tops = tuple(f"{each.rstrip('/')}/" for each in footprint.realpaths(self._root, step.read_paths))
        others = {key: written for key, written in claims.items() if key != step.key}
        return {key: sorted(each for each in written if f"{each}/".startswith(tops)) for key, written in others.items()}

    def _still_ours(self, record: RevertRecord, step: RenderedStep) -> list[str]:
        """Return the files that it now edits, and that nobody else has touched since it owned them."""
        edited = footprint.realpaths(self._root, step.edited_paths) & record.paths.keys()
        return [
            realpath
            for realpath in sorted(edited)
            if snapshots.take(self._file(realpath)) == record.paths[realpath].left
        ]

    def _hidden(self, record: RevertRecord, step: RenderedStep) -> list[str]:
        """Return the paths that may hold a Secret already."""
        realpaths = footprint.realpaths(self._root, step.written_paths or ())
        hidden = sorted(each for each in realpaths - set(record.clean) if self._sensitive_paths.matches([each], ""))
        record.clean = sorted(realpaths - set(hidden)) if step.sensitive or step.stores_credentials else []
        return hidden

    def _realpaths(self, owned: Iterable[str], files_only: bool, required: bool = False) -> dict[str, None]:
        """Return all that the role may write at and below the paths, and their parents that are missing."""
        found: list[str] = []
        for path in owned:
            try:
                below = [] if files_only else [str(entry) for entry, _ in footprint.entries(self._root, path)]
            except OSError as error:
                if required and paths.is_directory(self._root, path):
                    raise revert_notes.not_saved(path, "it cannot be read, or holds too much") from error
                below = []
            with contextlib.suppress(OSError):  # The role says what is wrong with the path.
                for end in footprint.ends(self._root, path):
                    found += [*_missing_parents(str(end)), str(end), *below]
        top = str(self._root).rstrip("/")
        inside = (each.removeprefix(top) for each in found if f"{each}/".startswith(f"{top}/"))
        return dict.fromkeys(each if each.strip("/") else "/." for each in inside)

    def _save(self, record: RevertRecord, realpath: str, hidden: bool, required: bool) -> Original:
        original = Original(Snapshot("special"), time.time_ns())
        try:
            original.found = snapshots.take(self._file(realpath))
            if record.predates:
                original.unsaved = PREDATES
            elif original.found.kind == "special":
                original.unsaved = "it was not a regular file"
            elif original.found.is_regular and (hidden or self._is_below_a_secret(record, realpath)):
                original.unsaved = _MAY_BE_SECRET
            elif original.found.is_regular:
                snapshots.copy(self._file(realpath), original.found, self._originals.create(record.config))
        except OSError as error:
            if required:
                raise revert_notes.not_saved(realpath, str(error.strerror)) from error
            original.unsaved = f"its original was not saved, as {str(error.strerror).lower()}"
            log.warning("an original was not saved", config=record.config, path=realpath, error=error.strerror)
        return original

    def _is_below_a_secret(self, record: RevertRecord, realpath: str) -> bool:
        above = [each for each in record.owns if realpath.startswith(f"{each}/") and each not in record.clean]
        return bool(above) and self._sensitive_paths.matches([realpath, *above], "")

    def _file(self, realpath: str) -> Path:
        return paths.resolve(self._root, realpath, follow_last=False)


def _missing_parents(path: str) -> Iterator[str]:
    while path != (parent := os.path.dirname(path)) and not os.path.lexists(path := parent):
        yield path


def _has_run(job: Job, state: ConfigState) -> bool:
    """Return whether the journal or the status knows of a run that was more than a check."""
    if state.observed:
        return state.observed.verified == "run" or state.observed.change is not None
    return bool(job.last and (job.last.changed or job.last.last_result == "success"))


def _note_position(record: RevertRecord, config: RenderedConfig, step: RenderedStep) -> None:
    record.units, record.own_units = list(config.units), list(step.units)
    record.position = config.listed.index(step.name)


@contextlib.contextmanager
def _tolerating(key: str, *, unless: bool = False) -> Iterator[None]:
    try:
        yield
    except (KeelError, OSError, ValueError) as error:
        if unless:
            raise (
                error if isinstance(error, KeelError) else revert_notes.not_saved("the originals", str(error))
            ) from None
        log.warning("the originals were not saved", config=key, error=str(error))
