"""A change that the host rolls back unless Keel commits it. Both try to rename one marker, so only one wins."""

import contextlib
import math
import secrets
import shlex
import shutil
import time
from collections.abc import Collection, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Literal, Self

import pydantic
import structlog

from keel.errors import KeelError
from keel.host.systemd import Systemd
from keel.rollback import script
from keel.rollback.backup import Backup, sync_path
from keel.rollback.step_backup import StepBackup
from keel.rollback.timers import RollbackUnits
from keel.state import store
from keel.state.journal import Stored

Marker = Literal["armed", "committed", "undoing", "undone"]
UnitAction = Literal["restart", "reload", "stop"]
_MARKERS: tuple[Marker, ...] = ("armed", "committed", "undoing", "undone")  # In the order of the renames.
_TERMS, _ROLES_PENDING = "change.json", "roles-pending"

log = structlog.get_logger()


class Cause(Stored):
    reason: str
    message: str
    step: str = ""
    detail: str = ""


class Terms(Stored):
    """What the process that ends a change must know of it."""

    version: Literal[2] = 2
    config: str = ""
    revision: str = ""
    run_request: str | None = None
    role_digest: str | None = None
    rendered: str = pydantic.Field(default="", alias="plan")
    """A digest of what was rendered."""
    boot_id: str = ""
    deadline: float = 0
    """On the monotonic clock, which all processes of one boot share. It is 0 until all is armed, so that no
    process resumes a change that has no timer."""
    restart_seconds: float = 60
    footprint: Mapping[str, str] = pydantic.Field(default={})
    """Digests from before the change."""
    units: Mapping[str, UnitAction] = pydantic.Field(default={})
    """What the rollback does to each."""
    on_demand: tuple[str, ...] = ()
    """The steps' own units that it restarts only if their step has changed something."""
    pending: tuple[str, ...] = pydantic.Field(default=(), alias="owed")
    """The restarts that were pending before the change."""
    check_was_pending: bool = True
    """Whether a health check may have been pending before the change."""
    files_only: tuple[str, ...] = ()
    """The paths at which a directory is left alone."""
    steps: tuple[str, ...] = ("",)
    """Their names, in order. A config with a type has one step with no name."""
    removed_steps: tuple[str, ...] = ()
    """Those that have left the list, and that the change reverts."""
    needs_cluster: bool = False
    ensured: bool = False
    """Whether the role had succeeded, if the journal was of version 1. Its phase tells that now."""
    cause: Cause | None = None
    """Why Keel has decided on the rollback."""


def _from_version_1(fields: store.Fields) -> store.Fields:
    return fields | {"filesOnly": list(fields.get("footprint", ())) if fields.get("filesOnly") else []}


_FORMAT = store.Format(2, Terms.model_validate, migrations={1: _from_version_1})


class Transaction:
    """One directory below the state directory, whose lock the caller holds."""

    def __init__(self, root: Path, systemd: Systemd, home: Path, terms: Terms, *, is_new: bool = False) -> None:
        self.terms = terms
        self.is_new = is_new
        self._root = root
        self._systemd = systemd
        self._home = home
        self._service = f"keel-undo-{home.name}"

    @classmethod
    def new(cls, root: Path, systemd: Systemd, state_dir: Path, terms: Terms) -> Self:
        return cls(root, systemd, state_dir / "undo" / secrets.token_hex(6), terms, is_new=True)

    @classmethod
    def all(cls, root: Path, systemd: Systemd, state_dir: Path) -> list[Self]:
        """Return the open changes. The script needs no terms, so one that has lost them is still rolled back."""
        homes = sorted(state_dir.glob("undo/*/"))
        return [cls(root, systemd, home, _FORMAT.read_or(home / _TERMS, Terms())) for home in homes]

    @property
    def marker(self) -> Marker | None:
        """None if it was never armed, so that nothing has changed."""
        return next((name for name in _MARKERS if self._has(name)), None)

    @property
    def changed(self) -> bool:
        return self._has("changed")

    @property
    def undone_at_boot(self) -> bool:
        return self._has("booted")

    @property
    def apply_by(self) -> float:
        """The last moment at which the role can start, and still time out before the deadline."""
        return self.terms.deadline - self.terms.restart_seconds

    @property
    def steps(self) -> list[StepBackup]:
        """In the order in which they run. Those that the terms do not name are found by their directories."""
        names = (*self.terms.removed_steps, *self.terms.steps, *(each.name for each in self._home.glob("steps/*")))
        return [self.step(name) for name in dict.fromkeys(names)]

    @property
    def needs_roles(self) -> bool:
        """Whether the rollback is not over until an agent has run the roles' reverts."""
        return self._has(_ROLES_PENDING)

    @property
    def skips_what_is_lost(self) -> bool:
        return self._has("skip-lost")

    @property
    def units(self) -> dict[str, UnitAction]:
        """What the rollback does to each unit that the change has affected."""
        spared = {unit for unit, note in self._demands(self.terms.on_demand).items() if not self._has(note)}
        return {unit: action for unit, action in self.terms.units.items() if unit not in spared}

    def demand(self, units: Collection[str]) -> list[str]:
        """Have the rollback restart these steps' own units. Return those that it would have spared."""
        new = {unit: note for unit, note in self._demands(units).items() if not self._has(note)}
        for note in new.values():
            store.write(self._home / note, b"")
        return list(new)

    def spare(self, units: Collection[str]) -> None:
        """Take back a demand, since the step has changed nothing."""
        with contextlib.suppress(OSError):  # It costs a restart, and only in a rollback.
            for note in self._demands(units).values():
                (self._home / note).unlink()

    def step(self, name: str) -> StepBackup:
        return StepBackup(self._home.parent.parent, self._home, name)

    def on_the_host(self, path: Path) -> str:
        """Return a path in the state directory as the host names it, or nothing if it cannot."""
        real, root = path.resolve(), self._root.resolve()
        return f"/{real.relative_to(root)}" if real.is_relative_to(root) else ""

    def amend(self, **fields: object) -> None:
        self.terms = self.terms.model_copy(update=fields)
        _FORMAT.write(self._home / _TERMS, self.terms.model_dump(mode="json", by_alias=True))

    def note_change(self) -> None:
        """From here on the rollback restarts the units, even if it finds the files as they were."""
        store.write(self._home / "changed", b"")

    def arm(self, allowance: timedelta, *, needs_roles: bool = False) -> None:
        """Back up the footprint, and have the host restore it when the time is up or at the next boot.

        A role's revert needs the old files, and may itself replace them, as a package's does. So with `needs_roles`
        there are two copies of each: one for before the reverts, and one for after.
        """
        units = self._units() if self._systemd.is_running() else None
        self.amend()
        try:
            backups = [
                Backup(self._root, self.terms.footprint, self._home, files_only=self.terms.files_only, prefix=prefix)
                for prefix in (("", "again-") if needs_roles else ("",))
            ]
            self._write_restore_script(backups, units)
            store.write(self._home / script.NAME, script.SOURCE.read_bytes())
            for backup in backups:
                backup.take()
            self._write_restore_script(backups, units)
            if needs_roles:
                store.write(self._home / _ROLES_PENDING, b"")
            deadline = time.monotonic() + allowance.total_seconds()
            store.write(self._home / "armed", b"")
            if units:
                units.arm(deadline, self._seconds_to_restore)
            self.amend(deadline=deadline)
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}" if error.filename else error.strerror or error
            raise _unavailable(f"{cause}. Fix that") from error

    def commit(self) -> bool:
        """Return False if the rollback has won."""
        for path in self.terms.footprint:
            sync_path(self._root, path)
        try:
            (self._home / "armed").rename(self._home / "committed")
            store.sync(self._home)
        except FileNotFoundError:
            return self._has("committed")
        except OSError as error:
            raise store.StateError(self._home, error) from error
        return True

    def restore_files(self) -> None:
        """Return once the files are back. The units are left as they are, and the host's timer stays armed."""
        if self.marker != "undone" and (said := self._run_script("files")):
            raise KeelError(reason="RollbackFailed", message=f"Fix this on the node: {said}.")

    def restart_again(self) -> None:
        """Have the next restore restart the units, even those that it has restarted already."""
        self.note_change()
        self._reopen(*self._home.glob("unit-*"))

    def end_roles(self) -> None:
        """Have the next restore be the last."""
        self._reopen(self._home / _ROLES_PENDING)

    def restore(self) -> None:
        """Return once the files are back and each unit has been restarted or stopped."""
        if self.marker != "undone" and self._systemd.is_running() and not script.damage(self._home):
            with contextlib.suppress(KeelError, OSError):  # The marker tells.
                self._units().run(self._seconds_to_restore)
        said = "" if self._has("undone") else self._run_script()
        if not self._has("undone"):
            fault = said or f"{script.NAME} is damaged in {self._home}"
            raise KeelError(reason="RollbackFailed", message=f"Fix this on the node: {fault}.")

    def remove(self) -> None:
        """Leave nothing of one that has ended, or never began. A later pass removes what this cannot."""
        if not self._home.exists():
            return
        try:
            if self._has(script.NAME) and (said := self._run_script()):
                raise OSError(said)
            (self._home / script.NAME).unlink(missing_ok=True)
            if marker := self.marker:  # Without its notes, it would tell another story.
                (self._home / marker).unlink()
            shutil.rmtree(self._home)
            with contextlib.suppress(OSError):
                self._home.parent.rmdir()
        except (OSError, KeelError) as error:
            log.warning("a backup was not removed", config=self.terms.config, path=str(self._home), error=str(error))

    @property
    def _seconds_to_restore(self) -> int:
        return math.ceil(2 * self.terms.restart_seconds * len(self.terms.units)) + 300

    @property
    def _script_on_host(self) -> str:
        if not (home := self.on_the_host(self._home)):
            raise _unavailable(f"the host cannot reach {self._home.parent.parent}. Put --state-dir inside its root")
        return f"{home}/{script.NAME}"

    def _reopen(self, *notes: Path) -> None:
        try:
            with contextlib.suppress(FileNotFoundError):
                (self._home / "undone").rename(self._home / "undoing")
            for each in notes:
                each.unlink(missing_ok=True)
            store.sync(self._home)
        except OSError as error:
            raise store.StateError(self._home, error) from error

    def _demands(self, units: Collection[str]) -> dict[str, str]:
        return {unit: f"demanded-{number}" for number, unit in enumerate(self.terms.on_demand) if unit in units}

    def _units(self) -> RollbackUnits:
        return RollbackUnits(self._root, self._systemd, self._service, self._script_on_host)

    def _has(self, name: str) -> bool:
        return (self._home / name).is_file()

    def _write_restore_script(self, backups: list[Backup], units: RollbackUnits | None) -> None:
        only_if = {unit: f"! noted {note} || " for unit, note in self._demands(self.terms.on_demand).items()}
        actions = [
            f"{only_if.get(unit, '')}unit {number} {action} {shlex.quote(unit)}"
            for number, (unit, action) in enumerate(self.terms.units.items())
        ]
        functions = {
            "restore_files": backups[0].commands,
            "restore_files_again": [command for each in backups[1:] for command in each.commands],
            "restore_units": actions,
            "remove_copies": [backups[0].removal],
        }
        settings = {
            "config": self.terms.config,
            "patience": str(math.ceil(self.terms.restart_seconds)),
            "service": self._service if units else "",
            "made_wants": "yes" if units and units.makes_a_directory else "",
        }
        script.write_plan(self._home, settings, functions)

    def _run_script(self, mode: Literal["now", "files"] = "now") -> str:
        on_the_host = self.on_the_host(self._home) if self._systemd.is_running() else ""
        return script.run(self._root, self._home, on_the_host, mode, self._seconds_to_restore)


def any_open(state_dir: Path) -> bool:
    return any(state_dir.glob("undo/*/"))


def _unavailable(why: str) -> KeelError:
    return KeelError(reason="BackupFailed", message=f"Nothing was changed, as the rollback cannot be prepared: {why}.")
