"""A change on its way through the state machine, and what its actions have to work with."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Protocol

from keel.api.v1 import steps
from keel.engine.request import EnsureRequest, EnsureResult, RebootRequest
from keel.errors import CancelledError, KeelError
from keel.host.systemd import Systemd
from keel.reconcile import faults
from keel.reconcile.job import Job
from keel.reconcile.needs import Need
from keel.reconcile.record import ConfigState
from keel.reconcile.select.renders import Renderer
from keel.reconcile.settings import Settings
from keel.reconcile.source import Source
from keel.rollback.transaction import Transaction
from keel.state.history import Entry
from keel.state.journal import ObservedState, RolledBack
from keel.state.secret_values import SecretValues

_EARLIER_TYPE = "(type)"  # No step can have this name.


class Engine(Protocol):
    def wait_for_orphans(self, owner: str, cancelled: Callable[[], bool]) -> None:
        """Return once no abandoned module stands in this config's way.

        Raises:
            KeelError: One of its own is still running.
        """

    def timed_out_modules(self) -> dict[str, float]:
        """Return the configs whose module has timed out and still runs, each with the end of its grace."""

    def ensure(self, request: EnsureRequest, cancelled: Callable[[], bool]) -> EnsureResult:
        """Run the role once. A role's fault is a result, not an exception."""


@dataclass(frozen=True)
class Runtime:
    settings: Settings
    engine: Engine
    systemd: Systemd
    renderer: Renderer
    secrets: SecretValues
    source: Source
    boot_id: str
    cancelled: Callable[[], bool]


@dataclass
class Change:
    """What must outlast a crash is in `state` and `backup`. The rest is for the report."""

    state: ConfigState
    due: Job | None
    """None for an open change that no config asks for any more."""
    backup: Transaction | None = None
    started_at: float | None = None
    refused: bool = False
    """Whether it was known at the start that the config cannot run."""
    attempted: bool = False
    """Whether this process has tried the phase's action."""
    result: EnsureResult | None = None
    up_to_date: bool = False
    """Whether every step is known to have nothing to do."""
    from_footprint: bool = False
    """Whether that is known without running any role."""
    left_pending: list[str] = field(default_factory=list)
    """The steps' own units that this run may not restart."""
    unknown: list[str] = field(default_factory=list)
    """What check mode cannot judge, each as a clause."""
    left_host_alone: bool = False
    """Whether the role is known to have changed nothing since the backup."""
    units: tuple[str, ...] = ()
    restarted: dict[str, str] = field(default_factory=dict)
    """For each unit, "restarted" or "reloaded"."""
    errors: list[KeelError] = field(default_factory=list)
    rolled_back: RolledBack | None = None
    conflicts_with: str | None = None
    """A config whose work this run was seen to undo."""
    useless_reboots: list[RebootRequest] = field(default_factory=list)
    """Requests that would be a loop."""
    need: Need | None = None
    """Why it asks for maintenance."""
    confirmed: bool = False
    recorded: Entry | None = None
    """What it has put in the node's history so far."""

    @property
    def job(self) -> Job:
        assert self.due
        return self.due

    @property
    def failure(self) -> KeelError | None:
        """All that has gone wrong, under the first reason."""
        message = " ".join(dict.fromkeys(error.message for error in self.errors))
        first = next(iter(self.errors), None)
        detail = "\n\n".join(dict.fromkeys(error.detail for error in self.errors if error.detail))
        return first and KeelError(reason=first.reason, message=message, step=first.step, detail=detail)

    @property
    def needs_restart(self) -> bool:
        return bool(self.result and self.result.changed and self.result.needs_restart)

    @property
    def pending_units(self) -> list[str]:
        """The units to restart now. They wait while the change may be half made."""
        is_whole = self.result and self.result.ok and not self.result.awaits_reboot
        return self.state.pending_units(self.units) if is_whole else []

    @property
    def all_pending_units(self) -> list[str]:
        return list(dict.fromkeys([*self.left_pending, *self.pending_units]))

    def for_step(self, key: str, *, removed: bool = False) -> "Change":
        """Return a step's share, which has its own record, units and result."""
        name = steps.name_in(key) or (_EARLIER_TYPE if removed else "")
        return Change(self.state.of_step(name), self.due, self.backup, restarted=self.restarted)

    def end_step(self, part: "Change", result: EnsureResult, observed: ObservedState | None = None) -> None:
        """Journal a step's result, with the restarts that it calls for: the config's, and its own."""
        changed, is_whole = result.changed and result.needs_restart, part.state is self.state
        for each in (self,) if is_whole else (self, part):
            seen = observed if is_whole or each is part else None
            each.state.end_ensure(
                each.units, changed=changed, ok=result.ok, interrupted=result.interrupted, observed=seen
            )


@contextlib.contextmanager
def failing_only(*changes: Change) -> Iterator[None]:
    """Turn an exception into an error of these changes."""
    try:
        yield
    except CancelledError:
        raise
    except Exception as error:
        fault = faults.explain(error, [change.state.key for change in changes])
        for change in changes:
            change.errors.append(fault)
