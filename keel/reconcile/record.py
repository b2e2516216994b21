"""The restarts that one config owes, kept true in the journal at every step."""

from collections.abc import Sequence, Set
from pathlib import Path

from keel import logs
from keel.host import footprint
from keel.state.directory import StateError
from keel.state.journal import (
    Admission,
    Intent,
    Journal,
    ObservedState,
    PendingCheck,
    PendingRestarts,
    Record,
    RolledBack,
)

log = logs.logger


class ConfigState:
    """Methods that change it write the journal before they return, and raise StateError if they cannot."""

    def __init__(self, journal: Journal, root: Path, key: str, *, boot_id: str, pending_in_status: bool) -> None:
        self._journal = journal
        self._root = root
        self._boot_id = boot_id
        # With the record lost, status is the only witness of a debt.
        stored = journal.read(key)
        self.was_lost = stored is None
        self._record = stored or Record(
            config=key, boot_id=boot_id, debt=PendingRestarts(boot_id=boot_id) if pending_in_status else None
        )

    @property
    def pending(self) -> bool:
        return self._debt() is not None

    @property
    def interrupted(self) -> bool:
        return self._record.intent is not None

    @property
    def seen(self) -> ObservedState | None:
        return self._record.seen

    @property
    def check_pending(self) -> bool:
        check = self._record.check
        return check is not None and (check.unless is None or not footprint.is_unchanged(self._root, check.unless))

    def holds_back(self, revision: str, run_request: str | None) -> RolledBack | None:
        return self._record.holds_back(revision, run_request)

    def owed(self, units: Sequence[str]) -> list[str]:
        debt = self._debt()
        return [unit for unit in units if unit not in debt.restarted] if debt else []

    def stale_invocation(self, unit: str) -> str | None:
        """Return an InvocationID such that any other one has seen the change, if that is known."""
        debt = self._record.debt
        if debt is None:
            return None
        return "" if debt.boot_id != self._boot_id else debt.restarting.get(unit)

    def was_restarting(self, unit: str) -> bool:
        return bool(self._record.debt and unit in self._record.debt.restarting)

    def has_tried(self, unit: str) -> bool:
        return unit in self._tried

    def is_of_another_object(self, uid: str) -> bool:
        return bool(uid) and self._record.uid not in ("", uid)

    def note_object(self, uid: str) -> None:
        """A record that names no object yet gets this one with its next change."""
        if self.is_of_another_object(uid):
            self._store(uid=uid)
        self._record = self._record.model_copy(update={"uid": uid or self._record.uid})

    def note_owned(self, paths: Sequence[str]) -> None:
        """They are stored with the next change."""
        self._record = self._record.model_copy(update={"owns": tuple(paths)})

    def note_admission(self, admission: Admission | None) -> None:
        """A change that is made with no rollout leaves the last admission standing for nothing."""
        known = self._record.admission
        if known and admission:
            replaced = known.before if known.change in ("", admission.change) else known.change
            admission = admission.model_copy(update={"before": replaced})
        elif known:
            admission = Admission(change="", ticket=known.ticket)
        if admission != known:
            self._store(admission=admission)

    def begin_run(self, *, checks: bool, guarded: bool) -> None:
        """Forget the last rollback, and what the config no longer asks for."""
        check = PendingCheck() if checks and self.check_pending else None
        self._store_if_new(rolled_back=None, check=check, guarded=guarded)

    def note_check(self, check: PendingCheck | None) -> None:
        self._store_if_new(check=check)

    def note_guard(self, guarded: bool) -> None:
        self._store_if_new(guarded=guarded)

    def end_rollback(self, undone: RolledBack, *, owed: Set[str], paid: Set[str], check_pending: bool) -> None:
        debt = PendingRestarts(boot_id=self._boot_id, restarted=tuple(sorted(paid)), tried=tuple(sorted(owed)))
        admission = self._record.admission
        self._store(
            intent=None,
            debt=debt if owed else None,
            seen=None,
            check=PendingCheck() if check_pending else self._record.check,
            admission=admission and admission.model_copy(update={"change": ""}),
            rolled_back=undone,
        )

    def begin_ensure(self, units: Sequence[str], written_paths: Sequence[str] | None) -> None:
        if units:
            before = None if written_paths is None else footprint.digests(self._root, written_paths)
            self._store(intent=Intent(footprint=before), debt=self._debt())

    def end_ensure(
        self, units: Sequence[str], *, changed: bool, ok: bool, interrupted: bool, seen: ObservedState | None = None
    ) -> None:
        self._record = self._record.model_copy(update={"seen": seen})
        if units:
            # An abandoned module may still write, so its intent stays until the next Ensure has waited for it.
            debt = PendingRestarts(boot_id=self._boot_id, tried=self._tried) if changed else self._record.debt
            self._store(intent=self._record.intent if interrupted else None, debt=debt)
            if ok and debt and not self.owed(units):
                self._store(intent=None, debt=None)
            return
        self._try_to_store(intent=None, debt=None if ok else self._debt())

    def end_audit(self, seen: ObservedState | None) -> None:
        self._try_to_store(seen=seen)

    def add_rival(self, rival: str, rivalry: str) -> None:
        self._try_to_store(rivals=self._record.rivals | {rival: rivalry})

    def add_undone(self, other: str, rivalry: str) -> None:
        self._try_to_store(undone=self._record.undone | {other: rivalry})

    def begin_restart(self, unit: str, invocation_id: str) -> None:
        debt = self._record.debt or PendingRestarts(boot_id=self._boot_id)
        begun = {"restarting": debt.restarting | {unit: invocation_id}, "tried": tuple(sorted({*debt.tried, unit}))}
        self._store(intent=None, debt=debt.model_copy(update=begun))

    def end_restart(self, unit: str, units: Sequence[str], *, ok: bool) -> None:
        debt = self._record.debt or PendingRestarts(boot_id=self._boot_id)
        restarting = {other: invocation for other, invocation in debt.restarting.items() if other != unit}
        restarted = (*debt.restarted, unit) if ok else debt.restarted
        tried = tuple(other for other in debt.tried if other not in restarted)
        paid = set(units) <= set(restarted)
        self._store(
            intent=None,
            debt=None
            if paid
            else debt.model_copy(update={"restarted": restarted, "restarting": restarting, "tried": tried}),
        )

    @property
    def _tried(self) -> tuple[str, ...]:
        return self._record.debt.tried if self._record.debt else ()

    def _debt(self) -> PendingRestarts | None:
        """Return the debt, counting an Ensure that never reported: it owes one unless its footprint is as it was."""
        intent = self._record.intent
        if intent and (intent.footprint is None or not footprint.is_unchanged(self._root, intent.footprint)):
            return PendingRestarts(boot_id=self._record.boot_id, tried=self._tried)
        return self._record.debt

    def _store(self, **fields: object) -> None:
        self._record = self._record.model_copy(update={"boot_id": self._boot_id, **fields})
        self._journal.write(self._record)

    def _store_if_new(self, **fields: object) -> None:
        if any(getattr(self._record, name) != value for name, value in fields.items()):
            self._store(**fields)

    def _try_to_store(self, **fields: object) -> None:
        try:
            self._store(**fields)
        except StateError as error:  # No restart depends on it, so a full disk need not fail the run.
            log.warning("the journal was not updated", config=self._record.config, error=error.message)
