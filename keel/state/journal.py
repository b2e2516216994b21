"""What a node remembers of each NodeConfig, so that a crash neither loses a restart nor repeats one."""

import contextlib
import enum
from datetime import datetime
from pathlib import Path
from typing import Literal

import pydantic
import structlog
from pydantic import alias_generators

from keel.errors import KeelError
from keel.state import directory as state_directory
from keel.state import store

log = structlog.get_logger()


class Stored(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(
        frozen=True, alias_generator=alias_generators.to_camel, populate_by_name=True, defer_build=True
    )


class ChangePhase(enum.StrEnum):
    BACKING_UP = "BackingUp"
    APPLYING = "Applying"
    RESTARTING = "Restarting"
    VERIFYING = "Verifying"
    ROLLING_BACK = "RollingBack"
    DONE = "Done"


class Intent(Stored):
    """An Ensure has begun, and its result is not known yet."""

    footprint: dict[str, str] | None = None
    """Digests from before it began. None if the type declares no footprint."""


class PendingRestarts(Stored):
    """The host has changed, and the config's services have not all been restarted since.

    It lists the units that are done, so a misspelled service is still pending once it is corrected.
    """

    boot_id: str = ""
    restarted: tuple[str, ...] = ()
    restarting: dict[str, str] = {}
    """Each unit's InvocationID from before a restart whose result is not known yet."""
    tried: tuple[str, ...] = ()
    """Units that Keel has acted on without success so far, through this change and those meant to fix it."""


class FootprintChange(Stored):
    before: dict[str, str]
    repair: bool
    """Whether the run before it had the same inputs."""


class ObservedState(Stored):
    """The footprint as the last run left it."""

    inputs: str
    """A digest of the params, and of the role if runs may be skipped."""
    digests: dict[str, str]
    verified: Literal["run", "check"] | None = None
    """The mode in which Ansible showed that these digests leave it nothing to do."""
    change: FootprintChange | None = None
    """The run that gave these digests, if it was this config's."""


class Admission(Stored):
    """A rollout has let this node make a change. Once it has succeeded, repeating it needs no other admission."""

    change: str
    """A digest of the revision, the rendered params and the role. Empty once the change has been rolled back."""
    ticket: str = ""
    before: str = ""
    """The change that this one replaced, and that a rollback returns the host to."""
    applied: bool = False
    """Whether it has succeeded here. The run after that success stores this."""


class RolledBack(Stored):
    """A revision that was undone here. The status may never have heard of it."""

    revision: str
    run_request: str | None = None
    role_digest: str | None = None
    reason: str
    message: str
    step: str = ""
    """The one that failed."""
    detail: str = ""
    """What the unit or the health check printed, without Secrets."""
    is_whole: bool = True
    """Whether every step is back."""


class PendingCheck(Stored):
    """The host has changed, and has not passed the config's health check since."""

    unless: dict[str, str] | None = None
    """While an Ensure runs: the footprint's digests from before it. If they still hold, nothing has changed."""


class RebootCause(Stored):
    message: str
    observed: bool = False
    """Whether the host shows it, so that each run finds it anew."""
    trial: bool = False


class Reboots(Stored):
    """The reboots that a change needs, and those that it has had. Causes are named by their signals."""

    revision: str
    role_digest: str | None = None
    run_request: str | None = None
    boot_id: str = ""
    pending: dict[str, RebootCause] = {}
    requested: bool = False
    """Whether Keel has asked for the reboot that ends `boot_id`."""
    done: tuple[str, ...] = ()
    count: int = 0
    """The reboots since the last run that needed none."""
    on_trial: bool = False
    """Whether a trial boot has been armed for it, and is not committed yet."""
    trial_problem: str = ""
    """What that trial has lacked so far."""
    has_steps: bool = False
    """Whether it changes more than a trial boot puts back."""


class VisitHistory(Stored):
    """How a change with a disruption has fared, which decides when it may ask for maintenance again."""

    revision: str
    role_digest: str | None = None
    applied: str = ""
    """A digest of the rendered params with which it has last succeeded. Empty from the start of a visit until then."""
    ticket: str = ""
    """That of its last visit."""
    visits: int = 0
    """How many it has had since it last succeeded."""
    visited_at: datetime | None = None
    repaired_at: datetime | None = None
    """When it last had a visit for drift."""
    not_converged: bool = False
    run_request: str | None = None
    """The last one that has had a visit."""


class Record(Stored):
    version: Literal[2] = 2
    config: str
    """namespace/name. A re-created NodeConfig inherits the restart that the host still needs."""
    uid: str = ""
    """That of the object which last ran. Its pending handlers are not inherited."""
    boot_id: str = ""
    phase: ChangePhase = ChangePhase.DONE
    revision: str = ""
    attempts: int = 0
    """The runs of `revision` that have failed in a row."""
    retries: int = 0
    """How often the open change has been tried again under its backup."""
    not_before: float = 0
    """When the phase may be tried again, on the monotonic clock of `boot_id`."""
    intent: Intent | None = None
    restarts: PendingRestarts | None = pydantic.Field(default=None, alias="debt")
    check: PendingCheck | None = None
    observed: ObservedState | None = pydantic.Field(default=None, alias="seen")
    owns: tuple[str, ...] = ()
    """The paths that it owned in its last run."""
    conflicts: dict[str, str] = pydantic.Field(default={}, alias="rivals")
    """Configs whose edit this one's undoes, each with a digest of both their params."""
    undone: dict[str, str] = {}
    """Configs whose live value this one's has moved, with the same digest. It is a conflict once that is mutual."""
    admission: Admission | None = None
    rolled_back: RolledBack | None = None
    reboots: Reboots | None = None
    maintenance: VisitHistory | None = None
    steps: dict[str, "Record"] = {}
    """Each step's intent, restarts, footprint and conflicts. Those of a config with a type are in its own record."""

    @property
    def has_pending_work(self) -> bool:
        return bool(self.intent or self.restarts or self.check or any(s.has_pending_work for s in self.steps.values()))

    @property
    def with_steps(self) -> list["Record"]:
        return [self, *self.steps.values()]

    def needs_a_reboot(self, boot_id: str) -> bool:
        return bool(self.reboots and self.reboots.pending and self.reboots.boot_id == boot_id)

    def of_step(self, name: str) -> "Record":
        return (self.steps.get(name) or Record(config=f"{self.config}/{name}")) if name else self

    @pydantic.field_serializer("steps")
    def _shorten(self, steps: dict[str, "Record"]) -> dict[str, object]:
        return {
            name: each.model_dump(mode="json", by_alias=True, exclude_defaults=True) for name, each in steps.items()
        }

    @property
    def unfinished(self) -> bool:
        return self.has_pending_work or self.phase != ChangePhase.DONE

    def holds_back(self, revision: str, run_request: str | None, role_digest: str | None = None) -> RolledBack | None:
        """Return the rollback that keeps this revision, with this version of its roles, from being tried again."""
        undone = self.rolled_back
        is_same = undone and (undone.revision, undone.role_digest) == (revision, role_digest)
        return undone if undone and is_same and run_request in (None, undone.run_request) else None


def _from_version_1(fields: store.Fields) -> store.Fields:
    """Add the phase, which version 1 left to `intent` and `guarded`."""
    in_flight = fields.get("intent") or fields.get("guarded")
    return fields | {"phase": ChangePhase.APPLYING if in_flight else ChangePhase.DONE}


_FORMAT = store.Format(2, Record.model_validate, migrations={1: _from_version_1})


class Journal:
    """One file for each NodeConfig. A writer holds the state directory's lock."""

    def __init__(self, state_dir: Path) -> None:
        self._directory = state_dir / state_directory.JOURNAL

    def read(self, key: str) -> Record | None:
        """Return a config's record, or None if it is missing or corrupt.

        Raises:
            KeelError: A later release wrote it. Starting afresh could lose what it holds.
        """
        return _read(self._path(key))

    def write(self, record: Record) -> None:
        _FORMAT.write(Path(self._path(record.config)), record.model_dump(mode="json", by_alias=True))

    def remove(self, key: str) -> None:
        path = Path(self._path(key))
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise store.StateError(path, error) from error

    def configs(self) -> list[str]:
        """Return the configs that have a readable record."""
        found = []
        for path in sorted(self._directory.glob("*.json")):
            with contextlib.suppress(KeelError):
                if record := _read(path):
                    found.append(record.config)
        return found

    def _path(self, key: str) -> str:
        return f"{self._directory}/{store.name_for(key)}.json"


def too_new(path: Path | str, error: store.UnreadableError) -> KeelError:
    return KeelError(reason="JournalTooNew", message=f"{path} {error.newer}. Upgrade Keel, or delete the file.")


def _read(path: Path | str) -> Record | None:
    try:
        return _FORMAT.read(path)
    except store.UnreadableError as error:
        if error.newer:
            raise too_new(path, error) from error
        log.warning("ignoring an unreadable journal record", path=str(path), error=type(error.__cause__).__name__)
        return None
