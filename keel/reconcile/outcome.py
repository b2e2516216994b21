"""What became of one config in one pass."""

from dataclasses import dataclass
from typing import Literal

from keel.api.v1.nodeconfig import ConfigRef
from keel.state.history import Entry


@dataclass(frozen=True)
class Outcome:
    ref: ConfigRef
    result: Literal["success", "error", "skipped"]
    reason: str
    message: str
    waiting: bool = False
    """For a skipped config: it is for this node, and only held back."""
    waits_for: tuple[str, ...] = ()
    """The configs that it depends on and that are not applied, if nothing else holds it back."""
    type: str = ""
    """Empty unless the config was valid."""
    seconds: float = 0
    attempts: int = 0
    """The runs of this revision that have now failed in a row."""
    from_footprint: bool = False
    """Whether the result is known without running the role."""
    changed: bool = False
    needs_restart: bool = False
    """Whether the change is one that the services must see."""
    restart_pending: bool = False
    reboot_pending: bool = False
    """In check mode: a run would leave one pending."""
    restarted: tuple[str, ...] = ()
    step_restarts: tuple[str, ...] = ()
    """In check mode: the steps' own units that a run would restart."""
    step: str = ""
    """The step at which it failed."""
    detail: str = ""
    """A failure in full, where `message` has only a line."""
    warnings: tuple[str, ...] = ()
    diff: str = ""
    rolled_back: bool = False
    """For an error: the change was undone."""
    recorded: Entry | None = None
    """What it has put in the node's history."""
