"""Save what a role is about to change, and afterwards keep only what it did change."""

import contextlib
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import structlog

from keel.api.v1 import variables
from keel.engine.request import EnsureResult
from keel.errors import KeelError
from keel.host import atomic, footprint, paths
from keel.reconcile.job import Job
from keel.reconcile.record import ConfigState
from keel.reconcile.settings import Settings
from keel.render import footprint as declared
from keel.render import values
from keel.render.render import RenderedConfig
from keel.state import originals, revert_notes, snapshots, store
from keel.state.originals import Originals
from keel.state.revert_record import Original, RevertRecord, Role, Run
from keel.state.sensitive import SensitivePaths
from keel.state.snapshots import Snapshot

NOTES_FILE = originals.NOTES_FILE
PREDATES = "this config ran here before Keel saved originals"
_KERNEL = ("/proc/", "/sys/")  # These hold values, which no copy puts back.

log = structlog.get_logger()


class Saver:
    """Only a config that asks for Revert fails when something cannot be saved."""

    def __init__(self, settings: Settings) -> None:
        self._root = settings.root
        self._originals = Originals(settings.state_dir)
        self._sensitive_paths = SensitivePaths(settings.state_dir)

    def begin(self, job: Job, rendered: RenderedConfig, state: ConfigState) -> Path | None:
        """Return the file for the role's notes, if it has a use for one."""
        key, config = job.resolved.ref.key, job.resolved.candidate.config
        required = not isinstance(config, KeelError) and config.spec.deletion_policy == "Revert"
        with _tolerating(key, unless=required):
            record = self.read(key)
            if record.predates is None:
                record.predates = _has_run(job, state)
            record.undone, record.passed, record.kept = False, [], []
            record.units, record.owns = (
                list(rendered.units),
                sorted(footprint.realpaths(self._root, rendered.owned_paths or ())),
            )
            role = record.roles[rendered.type.name] = _describe(
                record.roles.pop(rendered.type.name, Role()), job, rendered
            )
            hidden = self._hidden(record, rendered)
            owned = [path for path in rendered.owned_paths or () if not path.startswith(_KERNEL)]
            files_only = rendered.type.files_only
            realpaths = [
                realpath for realpath in self._realpaths(owned, files_only, required) if realpath not in record.paths
            ]
            found = {realpath: self._save(record, realpath, realpath in hidden, required) for realpath in realpaths}
            written = sorted(footprint.realpaths(self._root, rendered.written_paths or ()))
            record.run = Run(
                rendered.type.name, [*owned, *self._still_ours(record, rendered)], found, files_only, written
            )
            self._originals.write(record)
            if role.reverts and not record.predates:
                run_notes = revert_notes.RevertNotes(
                    rendered.type.name, role.notes, [], rendered.sensitive, hidden, required
                )
                run_notes.secrets = revert_notes.secrets_of(_secrets(job))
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

    def note_units(self, key: str, rendered: RenderedConfig) -> None:
        with _tolerating(key):
            if self._originals.has(key) and (record := self._originals.read(key)).units != list(rendered.units):
                record.units = list(rendered.units)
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
            if changed:
                role.notes |= run_notes.notes
            # A module takes out Secrets that were once noted.
            for subject in role.notes.keys() & run_notes.notes.keys():
                role.notes[subject].found = run_notes.notes[subject].found
        record.run = None

    def _still_ours(self, record: RevertRecord, rendered: RenderedConfig) -> list[str]:
        """Return the files that it now edits, and that nobody else has touched since it owned them."""
        edited = footprint.realpaths(self._root, rendered.edited_paths) & record.paths.keys()
        return [
            realpath
            for realpath in sorted(edited)
            if snapshots.take(self._file(realpath)) == record.paths[realpath].left
        ]

    def _hidden(self, record: RevertRecord, rendered: RenderedConfig) -> list[str]:
        """Return the paths that may hold a Secret already."""
        realpaths = footprint.realpaths(self._root, rendered.written_paths or ())
        hidden = sorted(each for each in realpaths - set(record.clean) if self._sensitive_paths.matches([each], ""))
        record.clean = sorted(realpaths - set(hidden)) if rendered.sensitive or rendered.stores_credentials else []
        return hidden

    def _realpaths(self, owned: Iterable[str], files_only: bool, required: bool = False) -> dict[str, None]:
        """Return all that the role may write at and below the paths, and their parents that are missing."""
        found: list[Path] = []
        for path in owned:
            try:
                below = [] if files_only else [entry for entry, _ in footprint.entries(self._root, path)]
            except OSError as error:
                if required and paths.is_directory(self._root, path):
                    raise revert_notes.not_saved(path, "it cannot be read, or holds too much") from error
                below = []
            with contextlib.suppress(OSError):  # The role says what is wrong with the path.
                for end in footprint.ends(self._root, path):
                    found += [*(parent for parent in end.parents if not os.path.lexists(parent)), end, *below]
        return dict.fromkeys(f"/{each.relative_to(self._root)}" for each in found if each.is_relative_to(self._root))

    def _save(self, record: RevertRecord, realpath: str, hidden: bool, required: bool) -> Original:
        original = Original(Snapshot("special"), time.time_ns())
        try:
            original.found = snapshots.take(self._file(realpath))
            if record.predates:
                original.unsaved = PREDATES
            elif original.found.kind == "special":
                original.unsaved = "it was not a regular file"
            elif original.found.is_regular and (hidden or self._is_below_a_secret(record, realpath)):
                original.unsaved = "what it held may have been a Secret, so no copy was kept"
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


def _has_run(job: Job, state: ConfigState) -> bool:
    """Return whether the journal or the status knows of a run that was more than a check."""
    if state.observed:
        return state.observed.verified == "run" or state.observed.change is not None
    return bool(job.last and (job.last.changed or job.last.last_result == "success"))


def _secrets(job: Job) -> list[bytes]:
    config, inputs = job.resolved.candidate.config, job.resolved.candidate.inputs
    if isinstance(config, KeelError) or not config.spec.sensitive or not isinstance(inputs, tuple):
        return []
    known = values.collect(config, inputs)
    return [value for name, value in known.every.items() if name not in known.public]


def _describe(role: Role, job: Job, rendered: RenderedConfig) -> Role:
    role.reverts, role.inputs = rendered.type.has_tasks("revert"), rendered.params_digest
    version = rendered.type.version
    role.bundle = version.bundle.digest if version and version.bundle else ""
    unreached = ", ".join(rendered.edited_paths) if rendered.owned_paths is not None else "what it changed"
    role.beyond_reach = "" if role.reverts else unreached or rendered.type.stays_after_revert
    config, role.withheld = job.resolved.candidate.config, []
    if rendered.sensitive and not isinstance(config, KeelError):
        templated = (name for name, text in config.spec.params.items() if "{{" in text)
        names = {param.name if (param := rendered.type.find_param(name)) else name for name in templated}
        role.withheld = sorted(names - declared.params_of(rendered.type))
        role.withheld += [variables.VALUES] if variables.VALUES in rendered.jinja_data else []
    role.variables = {
        name: each for name, each in rendered.extra_variables.items() if role.reverts and name not in role.withheld
    }
    role.node_name, role.groups = rendered.node_name, list(rendered.groups)
    role.host_vars, role.defaults = (rendered.host_vars, rendered.default_variables) if role.reverts else ({}, {})
    return role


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
