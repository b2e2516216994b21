"""What is wanted, what a host has or is offered, and what comes of it."""

import fnmatch
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from keel.builtin.shared.params import invalid
from keel.errors import KeelError

# The role's meta/keel.yml has the same two patterns. A name can end in +, so it is also looked up exactly before use.
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.+-]{0,200}(?<!-)(:[a-z0-9][a-z0-9_-]{0,30}(?<!-))?")
VERSION = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.+~^:-]{0,200}(?<!-)")
_MAX_NAMED = 6

# `damaged` needs its files again, `unconfigured` only its scripts; `remains` is a removed package's configuration.
State = Literal["installed", "unconfigured", "damaged", "remains"]


@dataclass(frozen=True)
class Wanted:
    name: str
    version: str | None = None

    def __str__(self) -> str:
        return f"{self.name} {self.version}" if self.version else self.name


@dataclass(frozen=True)
class PackageRequest:
    packages: tuple[Wanted, ...] = ()
    state: str = "present"
    hold: bool | None = None
    refresh: bool = False
    cache_valid_time: int = 0
    purge: bool = False
    install_recommends: bool | None = None
    allow_downgrade: bool = True
    manager: str | None = None
    mark: bool = True  # Whether a named package that came as a dependency is marked as wanted.
    downgrade_others: bool = False  # Whether a wanted package that is not named may follow one that is.
    remove_others: bool = False  # Whether the manager may remove what is in the way, as under the stock modules.
    prepare_rollback: bool = False  # Whether only to fetch the packages that the change would replace.
    check: bool = False


@dataclass(frozen=True)
class Package:
    """A package in the database or in the lists. `aliases` are its other spellings, with the architecture."""

    name: str
    version: str
    aliases: frozenset[str] = frozenset()
    provides: frozenset[str] = frozenset()
    held: bool = False
    state: State = "installed"

    def is_called(self, name: str) -> bool:
        return name == self.name or name in self.aliases

    def has_version(self, pin: str | None) -> bool:
        """A pin may leave out the epoch and the release. That of a stock module's task may be a glob."""
        if pin is None or fnmatch.fnmatchcase(self.version, pin):
            return True
        epoch, rest = split_epoch(self.version)
        pinned_epoch, pinned_rest = split_epoch(pin)
        return (":" not in pin or epoch == pinned_epoch) and pinned_rest in (rest, rest.rsplit("-", 1)[0])

    def __str__(self) -> str:
        notes = [note for note in (self.state, "held" if self.held else "") if note not in ("installed", "")]
        return f"{self.name} {self.version}" + (f" ({', '.join(notes)})" if notes else "")


@dataclass(frozen=True)
class Transaction:
    """The names that an install would remove, and those that it would upgrade or downgrade."""

    removed: set[str]
    moved: set[str]
    downgraded: set[str] = field(default_factory=set)  # Given by a manager that downgrades packages unasked.
    arriving: set[str] = field(default_factory=set, compare=False)  # Given by a manager that can roll back.


@dataclass(frozen=True)
class Exclusion:
    """A setting of the host's that keeps the packages which match a glob from changing."""

    pattern: str
    setting: str

    def covers(self, name: str) -> bool:
        return fnmatch.fnmatchcase(name, self.pattern)


@dataclass
class PackageResult:
    """What left the database and what came into it. A failure can have both."""

    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    marked: list[str] = field(default_factory=list)
    needs_restart: bool = False  # A hold or a mark changes no file that a service uses.
    refreshed: bool = False
    warnings: list[str] = field(default_factory=list)
    error: KeelError | None = None

    @property
    def changed(self) -> bool:
        return bool(self.before or self.after)

    @property
    def diff(self) -> str:
        return "".join([*(f"-{each}\n" for each in self.before), *(f"+{each}\n" for each in self.after)])

    @property
    def moves(self) -> list[str]:
        """Return the lines of the diff that are about installed packages, and not downloads or left-over settings."""
        lines = self.diff.splitlines()
        return [line for line in lines if not line.startswith("-download of ") and " (remains" not in line]


def named(names: Iterable[str]) -> str:
    listed = list(names)
    more = f" and {len(listed) - _MAX_NAMED} more" if len(listed) > _MAX_NAMED else ""
    return ", ".join(listed[:_MAX_NAMED]) + more


def split_epoch(version: str) -> tuple[str, str]:
    epoch, colon, rest = version.partition(":")
    return (epoch, rest) if colon else ("0", version)


def validate(request: PackageRequest) -> None:
    pins: dict[str, str | None] = {}
    for wanted in request.packages:
        if not NAME.fullmatch(wanted.name):
            raise invalid(f"{wanted.name[:80]!r} is not a package's name. Give it exactly, with no pattern or path.")
        if wanted.version is not None and not VERSION.fullmatch(wanted.version):
            raise invalid(f"{wanted.version[:80]!r} is not a version. Give it exactly, with no pattern or range.")
        if wanted.version and request.state != "present":
            raise invalid(f"{wanted} has a version, which cannot go with state {request.state}. Remove one.")
        if pins.setdefault(wanted.name, wanted.version) != wanted.version:
            raise invalid(f"{wanted.name} is listed with two versions. Keep one.")
    if request.hold and request.state == "absent":
        raise invalid("An absent package cannot be held. Remove hold.")
