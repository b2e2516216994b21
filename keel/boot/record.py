"""What the host remembers of a pin and its trial. It is on the host, since the timer and the modules need it."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from keel.boot import cmdline, machine
from keel.errors import KeelError
from keel.host import paths
from keel.state import store

DIRECTORY = "/var/lib/keel/boot"
_PATH = f"{DIRECTORY}/trial.json"


@dataclass
class Good:
    """A boot that is known to work."""

    release: str
    words: list[str]
    files: list[str]
    """The names of its kernel and initrds."""
    script: str


@dataclass
class Snapshot:
    """What would boot with no pin."""

    files: dict[str, str]
    """The lasting files."""
    entry: str
    """A digest of the generated default entry and its kernel."""


@dataclass
class Record:
    good: Good
    before: Snapshot
    open: bool = True
    """False for a pin that has outlived its trial, because the generated default is not known to boot."""
    guards: bool = False
    """Whether the pin was such a one when this change began."""
    expected: dict[str, cmdline.Wanted] = field(default_factory=dict)
    """What the default entry must hold, by config."""
    trial: str = ""
    armed_in: str = ""
    """A boot ID."""
    tried: Snapshot | None = None
    pinned_again: bool = False
    """Whether another change began during the trial's own boot."""
    panic: dict[str, str] = field(default_factory=dict)
    outcome: Literal["", "fell_back", "not_started"] = ""
    """It is stored before a restore removes the evidence."""
    failed: str = ""
    """The build of the kernel that the last failed trial was to boot."""


def _parse(fields: store.Fields) -> Record:
    expected = fields["expected"].items()
    parts: store.Fields = {
        "good": Good(**fields["good"]),
        "before": Snapshot(**fields["before"]),
        "tried": fields["tried"] and Snapshot(**fields["tried"]),
        "expected": {key: cmdline.Wanted(**{name: tuple(each[name]) for name in each}) for key, each in expected},
    }
    return Record(**fields | parts)


_FORMAT = store.Format(1, _parse)


def load(root: Path) -> Record | None:
    try:
        with machine.explained("read", _PATH):
            return _FORMAT.read(paths.resolve(root, _PATH))
    except store.UnreadableError as error:
        if isinstance(error.__cause__, PermissionError):  # An ordinary user can neither begin nor end a trial.
            return None
        message = f"{_PATH} {error.newer or 'is damaged'}. Check what GRUB will boot, then remove that file."
        raise KeelError(reason="BootUpdateFailed", message=message) from error


def save(root: Path, record: Record) -> None:
    _FORMAT.write(paths.resolve(root, _PATH), asdict(record))


def remove(root: Path) -> None:
    machine.write(root, _PATH, None)
