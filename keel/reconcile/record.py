"""One config's record in the journal, kept true at every step of a change."""

from collections.abc import Collection, Mapping, Sequence, Set
from pathlib import Path

import structlog

from keel.host import footprint
from keel.reconcile import machine
from keel.state.journal import (
    Admission,
    ChangePhase,
    Intent,
    Journal,
    ObservedState,
    PendingCheck,
    PendingRestarts,
    Reboots,
    Record,
    RolledBack,
    VisitHistory,
)
from keel.state.store import StateError

log = structlog.get_logger()


class ConfigState:
    """Methods that change it write the journal before they return, and raise StateError if they cannot."""

    def __init__(self, journal: Journal | None, root: Path, key: str, *, boot_id: str, pending_in_status: bool) -> None:
        """With no journal, nothing is read or stored. With no record, only the status can tell of a pending restart."""
        self.key = key
        self.name = ""
        """For a step's part of the record, the step."""
        self._journal = journal
        self._root = root
        self._boot_id = boot_id
        self._backed_up = False
        stored = journal and journal.read(key)
        self._stored = stored
        self._was_lost = stored is None
        self._record = stored or Record(
            config=key, boot_id=boot_id, restarts=PendingRestarts(boot_id=boot_id) if pending_in_status else None
        )
        self.phase = self._record.phase
        self._steps: dict[str, ConfigState] = {}

    def of_step(self, name: str) -> "ConfigState":
        """Return a step's part of the record. The one step of a config with a type has all of it."""
        if name and name not in self._steps:
            self._steps[name] = _StepState(self, name)
        return self._steps[name] if name else self

    @property
    def step_names(self) -> list[str]:
        return list(self._record.steps)

    @property
    def machine_state(self) -> machine.State:
        return machine.State(self.phase, self._record.boot_id, self._record.retries, self._record.not_before)

    @property
    def restart_pending(self) -> bool:
        return self.needs_a_restart(left_out=())

    @property
    def interrupted(self) -> bool:
        return self._record.intent is not None

    @property
    def before_the_interruption(self) -> dict[str, str]:
        """Return the digests from before an Ensure whose end was never journalled."""
        return (self._record.intent and self._record.intent.footprint) or {}

    @property
    def observed(self) -> ObservedState | None:
        return self._record.observed

    @property
    def check_pending(self) -> bool:
        return self._pending_check() is not None

    @property
    def reboots(self) -> Reboots | None:
        return self._record.reboots

    @property
    def reboot_pending(self) -> bool:
        return self._record.needs_a_reboot(self._boot_id)

    @property
    def maintenance(self) -> VisitHistory | None:
        return self._record.maintenance

    def note_reboots(self, reboots: Reboots | None) -> None:
        self._store_if_new(reboots=reboots)

    def note_maintenance(self, history: VisitHistory) -> None:
        self._store_if_new(maintenance=history)

    def holds_back(self, revision: str, run_request: str | None, role_digest: str | None = None) -> RolledBack | None:
        return self._record.holds_back(revision, run_request, role_digest)

    def needs_a_restart(self, left_out: Collection[str]) -> bool:
        """That of a step which is left out waits until the step is back, since no run would make it."""
        return any(self.of_step(name)._restarts() for name in ("", *self.step_names) if name not in left_out)

    def pending_units(self, units: Sequence[str]) -> list[str]:
        restarts = self._restarts()
        return [unit for unit in units if unit not in restarts.restarted] if restarts else []

    def stale_invocation(self, unit: str) -> str | None:
        """Return an InvocationID such that any other one has seen the change, if that is known."""
        restarts = self._record.restarts
        if restarts is None:
            return None
        return "" if restarts.boot_id != self._boot_id else restarts.restarting.get(unit)

    def was_restarting(self, unit: str) -> bool:
        return bool(self._record.restarts and unit in self._record.restarts.restarting)

    def has_tried(self, unit: str) -> bool:
        return unit in self._tried

    def is_of_another_object(self, uid: str) -> bool:
        return bool(uid) and self._record.uid not in ("", uid)

    def enter(self, phase: ChangePhase, *, backed_up: bool) -> None:
        """Begin a phase. Under a backup it is stored at once, and otherwise with the action's own first write."""
        self.phase, self._backed_up = phase, backed_up
        if phase == ChangePhase.BACKING_UP:
            self._store(retries=0, not_before=0)
        elif backed_up and phase != ChangePhase.ROLLING_BACK:  # That one begins when its cause is stored in the backup.
            self._store()

    def note_retry(self, not_before: float) -> None:
        self._store(retries=self._record.retries + 1, not_before=not_before)

    def finish(self, revision: str = "", attempts: int = 0) -> None:
        """End the run. `attempts` is how many runs of the revision have now failed in a row."""
        self.phase, self._backed_up, record = ChangePhase.DONE, False, self._record
        revision = revision if attempts else ""
        if (record.phase, record.revision, record.attempts) != (self.phase, revision, attempts):
            boot_id = record.boot_id if record.intent else self._boot_id  # An intent is dated by it.
            self._try_to_store(boot_id=boot_id, revision=revision, attempts=attempts, retries=0, not_before=0)

    def note_object(self, uid: str) -> None:
        """Store which object runs. A record that names none yet gets this one with its next write."""
        if self.is_of_another_object(uid):
            self._store(uid=uid)
        self._record = _updated(self._record, uid=uid or self._record.uid)

    def note_owned(self, paths: Sequence[str]) -> None:
        """Have the next write store the paths that the config owns."""
        self._record = _updated(self._record, owns=tuple(paths))

    def note_existence(self) -> None:
        """Store that a step has begun here, so that it is missed once it leaves the list."""

    def keep_only(self, names: Collection[str]) -> None:
        """Forget the other steps."""
        self._store_if_new(steps={name: each for name, each in self._record.steps.items() if name in names})
        self._steps.clear()

    def follow_services(self, units: Mapping[str, Sequence[str]], left_alone: Collection[str]) -> None:
        """Keep a pending restart whose services have been moved, or whose step has been renamed.

        `units` are each step's own, and the config's under no name. Where they went is not known, so all get it.
        """
        names = ("", *self.step_names)
        stranded = {name: each for name in names if not units.get(name) and (each := self.of_step(name)._restarts())}
        moved = [each for name, each in stranded.items() if name not in left_alone]
        moved += [self._record.restarts] if self._was_lost and self._record.restarts else []
        for state in (self.of_step(name) for name in units if units[name] and moved):
            state._store(restarts=state._restarts() or PendingRestarts(boot_id=moved[0].boot_id))
        for name in stranded.keys() - {""} - set(left_alone):
            self.of_step(name)._store(intent=None, restarts=None)

    def note_admission(self, admission: Admission | None) -> None:
        """Store the admission. With none, clear the admitted digest."""
        known = self._record.admission
        if known and admission:
            replaced = known.before if known.change in ("", admission.change) else known.change
            admission = admission.model_copy(update={"before": replaced})
        elif known:
            admission = Admission(change="", ticket=known.ticket)
        self._store_if_new(admission=admission)

    def begin_run(self, *, checks: bool, failed_its_check: bool) -> None:
        """Forget the last rollback, and a health check that the config no longer has. The status may tell of one."""
        check = PendingCheck() if self._was_lost and failed_its_check else self._pending_check()
        self._store_if_new(rolled_back=None, check=check if checks else None)

    def note_check(self, check: PendingCheck | None) -> None:
        self._store_if_new(check=check)

    def end_rollback(self, undone: RolledBack, *, pending: Set[str], restarted: Set[str], check: bool) -> None:
        restarts = PendingRestarts(
            boot_id=self._boot_id, restarted=tuple(sorted(restarted)), tried=tuple(sorted(pending))
        )
        admission = self._record.admission
        forgotten = {"intent": None, "observed": None, "restarts": restarts if pending else None}
        self._steps.clear()
        self._store(
            steps={name: each.model_copy(update=forgotten) for name, each in self._record.steps.items()},
            intent=None,
            restarts=restarts if pending else None,
            observed=None,
            check=PendingCheck() if check else None,
            admission=admission and admission.model_copy(update={"change": ""}),
            rolled_back=undone,
        )

    def begin_ensure(self, units: Sequence[str], written_paths: Sequence[str] | None) -> None:
        if units:
            before = None if written_paths is None else footprint.digests(self._root, written_paths)
            self._store(intent=Intent(footprint=before), restarts=self._restarts())

    def end_ensure(
        self, units: Sequence[str], *, changed: bool, ok: bool, interrupted: bool, observed: ObservedState | None = None
    ) -> None:
        self._record = _updated(self._record, observed=observed)
        if units:
            # An abandoned module may still write, so its intent stays until the next Ensure has waited for it.
            restarts = PendingRestarts(boot_id=self._boot_id, tried=self._tried) if changed else self._record.restarts
            self._store(intent=self._record.intent if interrupted else None, restarts=restarts)
            if ok and restarts and not self.pending_units(units):
                self._store(intent=None, restarts=None)
            return
        self._try_to_store(intent=None, restarts=None if ok else self._restarts())

    def end_audit(self, observed: ObservedState | None) -> None:
        self._try_to_store(phase=ChangePhase.DONE, observed=observed)

    def add_conflict(self, other: str, digest: str) -> None:
        self._try_to_store(conflicts=self._record.conflicts | {other: digest})

    def add_undone(self, other: str, digest: str) -> None:
        self._try_to_store(undone=self._record.undone | {other: digest})

    def begin_restart(self, unit: str, invocation_id: str) -> None:
        known = self._record.restarts or PendingRestarts(boot_id=self._boot_id)
        begun = {"restarting": known.restarting | {unit: invocation_id}, "tried": tuple(sorted({*known.tried, unit}))}
        self._store(intent=None, restarts=known.model_copy(update=begun))

    def end_restart(self, unit: str, units: Sequence[str], *, ok: bool) -> None:
        known = self._record.restarts or PendingRestarts(boot_id=self._boot_id)
        restarting = {other: invocation for other, invocation in known.restarting.items() if other != unit}
        restarted = (*known.restarted, unit) if ok else known.restarted
        tried = tuple(other for other in known.tried if other not in restarted)
        left = known.model_copy(update={"restarted": restarted, "restarting": restarting, "tried": tried})
        self._store(intent=None, restarts=None if set(units) <= set(restarted) else left)

    @property
    def _tried(self) -> tuple[str, ...]:
        return self._record.restarts.tried if self._record.restarts else ()

    def _pending_check(self) -> PendingCheck | None:
        check = self._record.check
        return None if check and check.unless and footprint.is_unchanged(self._root, check.unless) else check

    def _restarts(self) -> PendingRestarts | None:
        """Return the pending restarts. An Ensure that never reported needs them, unless its footprint is as it was."""
        intent = self._record.intent
        if intent and (intent.footprint is None or not footprint.is_unchanged(self._root, intent.footprint)):
            return PendingRestarts(boot_id=self._record.boot_id, tried=self._tried)
        return self._record.restarts

    def _store(self, **fields: object) -> None:
        """Write the record. With nothing left for a crash to lose it says Done, so that a no-op writes nothing."""
        phase = fields.pop("phase", self.phase)
        record = _updated(self._record, **{"boot_id": self._boot_id, **fields})
        self._record = _updated(record, phase=phase if self._backed_up or record.has_pending_work else ChangePhase.DONE)
        self._write(self._record)

    def _write(self, record: Record) -> None:
        if self._journal and record is not self._stored:
            self._stored = None  # After a failure, the file may have either record.
            self._journal.write(record)
            self._stored = record

    def _store_if_new(self, **fields: object) -> None:
        if _differs(self._record, fields):
            self._store(**fields)

    def _try_to_store(self, **fields: object) -> None:
        try:
            self._store(**fields)
        except StateError as error:  # No restart depends on it, so a full disk need not fail the run.
            log.warning("the journal was not updated", config=self.key, error=error.message)


def _differs(record: Record, fields: Mapping[str, object]) -> bool:
    return not fields.items() <= vars(record).items()


def _updated(record: Record, **fields: object) -> Record:
    """Return the very same record if it has these fields already."""
    return record.model_copy(update=fields) if _differs(record, fields) else record


class _StepState(ConfigState):
    """A step's record, which is stored inside its config's."""

    def __init__(self, config: ConfigState, name: str) -> None:
        super().__init__(None, config._root, config.key, boot_id=config._boot_id, pending_in_status=False)
        self._config, self.name = config, name
        self._record = config._record.of_step(name)

    def note_existence(self) -> None:
        if self.name not in self._config.step_names:
            self._try_to_store()

    def _write(self, record: Record) -> None:
        whole = self._config._record
        boot_id = whole.boot_id if whole.intent else self._boot_id  # An intent is dated by it.
        self._config._store(boot_id=boot_id, steps=whole.steps | {self.name: record})
