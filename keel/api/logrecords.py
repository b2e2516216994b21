"""The records in an agent's log that `keel facts`, `logs` and `doctor` read. No other line has a stable format.

A field may be added, with a default. Any other change needs a new VERSION.
"""

from typing import Any, ClassVar

from pydantic import BaseModel

VERSION = 1


class Record(BaseModel, defer_build=True):
    event: ClassVar[str]
    format_version: int = VERSION

    def fields(self) -> dict[str, Any]:
        """Return what to log beside the event. The logger adds the timestamp."""
        return self.model_dump(exclude={"timestamp"}, exclude_none=True)


class HostFactsRead(Record):
    """What only the agent knows of its node. It is logged at the start, and on each change."""

    event = "host facts"
    hostname: str = ""
    os: str = ""
    os_version: str = ""
    os_name: str = ""
    kernel: str = ""
    boot_id: str = ""
    machine_id: str = ""
    arch: str = ""
    server_url: str = ""
    os_like: str = ""
    machine: str = ""
    disks: str = ""
    """A JSON list, as in a facts file."""


class RunFinished(Record):
    """The result of one run, with the whole of a failure."""

    event = "run finished"
    timestamp: str = ""
    config: str
    result: str
    changed: bool = False
    from_footprint: bool = False
    restart_pending: bool = False
    reboot_pending: bool | None = None
    reason: str = ""
    message: str = ""
    step: str | None = None
    detail: str | None = None


class RoleNotLoaded(Record):
    """A role that cannot serve as a type."""

    event = "role does not load"
    role: str
    reason: str = ""
    message: str = ""


class RolesRead(Record):
    """Follows one RoleNotLoaded for each such role. They are logged at the start, and whenever they change."""

    event = "roles read"
    not_loaded: int = 0
