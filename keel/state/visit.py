"""What a node asks of the controller's maintenance, and how far its visit has come."""

from pathlib import Path
from typing import Literal

import structlog
from pydantic import Field

from keel.api.v1.nodeadmission import Answer, Stage
from keel.state import journal, store
from keel.state.journal import Stored

Kind = Literal["change", "retry", "drift", "upstream"]

log = structlog.get_logger()


class Request(Stored):
    """One config's reason for a visit."""

    uid: str
    revision: str
    role_digest: str | None = None
    disruption: str
    kind: Kind
    reason: str = ""
    """For an upstream release, the type's word for it."""
    ticket: str = ""
    """For the config's rollout. Empty if it needs no slot there, or has answered the one that it had."""
    after: tuple[str, ...] = ()
    """The configs that must run in the same visit before it."""
    trial: bool = False
    """Whether the boot must be pinned before any role runs."""
    admitted: bool = False
    """Whether it is part of the visit."""
    touched: bool = False
    """Whether it may have changed the host in this visit."""
    rebooted: bool = False
    """Whether this visit has made a reboot for it."""


class Visit(Stored):
    ticket: str
    node_uid: str = ""
    stage: Stage | None = None
    """None until the controller's offer is accepted."""
    requests: dict[str, Request] = Field(default={})
    """By namespace/name."""
    held: dict[str, str] = Field(default={})
    """The configs that have changed the host and not succeeded since, each with the cause."""
    guard: Literal["", "cordon", "taint"] = ""
    """What keeps pods away."""
    boot_id: str = ""
    has_rebooted: bool = False
    reboots: int = 0
    reboot_seconds: float = 0
    reboot_by: float = 0
    """On the monotonic clock of `boot_id`."""
    may_commit: bool = True
    """False once a config that the trial boot was to verify is no longer there to do so."""
    message: str = ""
    """What it waits for."""
    reboot_error: tuple[str, str] | None = None
    """The reason and the message of a reboot that was not made. It is not tried again for these changes."""
    previous: Answer | None = None
    """How the last visit ended."""

    @property
    def batch(self) -> dict[str, Request]:
        return {key: each for key, each in self.requests.items() if each.admitted}


_FORMAT = store.Format(1, Visit.model_validate)


def read(state_dir: Path) -> Visit | None:
    """Return None if there is none, or it is damaged. The controller's visit then ends, as its ticket is unknown.

    Raises:
        KeelError: A later release wrote it.
    """
    try:
        return _FORMAT.read(_path(state_dir))
    except store.UnreadableError as error:
        if error.newer:
            raise journal.too_new(_path(state_dir), error) from error
        log.warning("ignoring an unreadable record of maintenance", path=str(_path(state_dir)))
        return None


def write(state_dir: Path, visit: Visit) -> None:
    _FORMAT.write(_path(state_dir), visit.model_dump(mode="json", by_alias=True))


def _path(state_dir: Path) -> Path:
    return state_dir / "maintenance" / "visit.json"
