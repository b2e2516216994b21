"""A config that is due."""

from dataclasses import dataclass

from keel.api.v1.status import NodeEntry
from keel.errors import KeelError
from keel.reconcile.select.resolve import Resolved
from keel.render.rendered import RenderedConfig
from keel.state.journal import Admission
from keel.state.visit import Kind


@dataclass(frozen=True)
class InVisit:
    """The node is out of service for this run."""

    ticket: str
    """Names this try of the change."""
    kind: Kind
    rebooted: bool = False
    """Whether the visit has made a reboot for this config."""
    reboots_left: bool = True
    reboot_error: KeelError | None = None
    """Why the reboot that it needs was not made."""


@dataclass(frozen=True)
class Job:
    resolved: Resolved
    reason: str
    """Why it is due."""
    last: NodeEntry | None
    attempts: int
    """The runs of this revision that have failed in a row."""
    enforcing: bool
    """False under Audit, in check mode, and before maintenance."""
    admission: Admission | None
    """For a config with a rollout: what the journal must hold before the host is touched."""
    rendered: RenderedConfig | None = None
    """None for a config that cannot run, and for a revert."""
    error: KeelError | None = None
    """Why it cannot run."""
    needs_visit: bool = False
    """Whether it has a disruption, and the node is in service. It is then only checked, to see if it has to ask."""
    needs_no_slot: bool = False
    """Whether it is a new node's first run of the completed revision."""
    visit: InVisit | None = None

    @property
    def key(self) -> str:
        return self.resolved.ref.key

    @property
    def units(self) -> tuple[str, ...]:
        return self.rendered.units if self.rendered else ()

    @property
    def failed_before(self) -> bool:
        return bool(self.last and self.last.last_result == "error")

    @property
    def is_last_try(self) -> bool:
        """Whether a failure uses up the strategy's retries."""
        most = self.resolved.most_retries
        return bool(self.resolved.revision) and most is not None and self.attempts >= most
