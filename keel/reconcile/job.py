"""One config's way through the stages that touch the host."""

from dataclasses import dataclass, field

from keel.api.v1.status import NodeEntry
from keel.engine.request import EnsureResult
from keel.errors import KeelError
from keel.reconcile.record import ConfigState
from keel.reconcile.select.resolve import Resolved
from keel.render.render import RenderedConfig
from keel.state.journal import Admission, RolledBack


@dataclass
class Job:
    resolved: Resolved
    reason: str
    """Why it is due."""
    last: NodeEntry | None
    started_at: float = 0
    plan: RenderedConfig | None = None
    """None for a config that cannot run, and for a revert."""
    reverted_units: tuple[str, ...] = ()
    """For a revert: the units that the config named when it last ran."""
    admission: Admission | None = None
    """For a config with a rollout: what the journal must hold before the host is touched."""
    is_last_try: bool = False
    """Whether a failure uses up the strategy's retries."""
    state: ConfigState | None = None
    result: EnsureResult | None = None
    from_footprint: bool = False
    """Whether the result is known without running the role."""
    rival: str | None = None
    """A config whose edit this run was seen to undo."""
    restarted: dict[str, str] = field(default_factory=dict)
    """For each unit, "restarted" or "reloaded"."""
    errors: list[KeelError] = field(default_factory=list)
    guarded: bool = False
    """Whether its restarts were part of its run, and are not the batch's to make."""
    healthy: bool = False
    """Whether a health check has run, and passed."""
    check_output: str = ""
    """What a failed health check printed, if it may be shown."""
    change_open: bool = False
    """In check mode: a run would first have to commit or undo an earlier change."""
    rolled_back: RolledBack | None = None
    undo_failed: bool = False
    """Whether its errors are an undo's, which outrank the failure that led to it."""

    @property
    def failure(self) -> KeelError | None:
        """All that has gone wrong, under the first reason."""
        failed = self.result if self.result and not self.result.ok and not self.undo_failed else None
        faults = [(failed.reason, failed.message)] if failed else []
        faults += [(error.reason, error.message) for error in self.errors]
        message = " ".join(dict.fromkeys(message for _, message in faults))
        return KeelError(reason=faults[0][0], message=message) if faults else None

    @property
    def pending_in_status(self) -> bool:
        return bool(self.last and self.last.restart_pending)

    @property
    def failed_before(self) -> bool:
        return bool(self.last and self.last.last_result == "error")

    @property
    def needs_restart(self) -> bool:
        return bool(self.result and self.result.changed and self.result.needs_restart)

    @property
    def units(self) -> tuple[str, ...]:
        return self.plan.units if self.plan else self.reverted_units

    @property
    def owed(self) -> list[str]:
        """The units to restart now. After a failed Ensure they wait, since the change may be half made."""
        return self.state.owed(self.units) if self.state and self.result and self.result.ok else []
