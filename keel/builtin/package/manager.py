"""What the algorithm needs from a package manager, and what they all do alike."""

import abc
import re
import time
from collections.abc import Mapping, Sequence
from typing import ClassVar

from keel.builtin.package import commands
from keel.builtin.package.model import Exclusion, Package, PackageRequest, Transaction, Wanted
from keel.errors import KeelError
from keel.host import direct, package_locks
from keel.host.direct import Result
from keel.host.output import abridged, tail

LOCK_SECONDS = 300
_RETRY_SECONDS = 0.5
_MAX_OUTPUT = 8000
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@|[?&]proxy\w*=[^&\s']*")  # zypper has its proxy in the query.


class CommandError(KeelError):
    """A package manager's command failed. `output` is the end of what it printed."""

    def __init__(self, *, reason: str, message: str, output: str) -> None:
        super().__init__(reason=reason, message=message)
        self.output = tail(without_credentials(output), _MAX_OUTPUT)


class Manager(abc.ABC):
    """One package manager's commands. Each name has passed the allow-list, and `query` or `offers` knows it."""

    name: ClassVar[str]
    program: ClassVar[str]
    lists: ClassVar[str]  # A directory whose time is that of the last refresh.
    environment: ClassVar[Mapping[str, str]] = {}
    good_statuses: ClassVar[tuple[int, ...]] = (0,)
    record_locks: ClassVar[tuple[str, ...]] = ()
    # Patterns in a failed command's output.
    locked: ClassVar[str]
    download_failed: ClassVar[str]
    conflict: ClassVar[str]
    excluded: ClassVar[str | None] = None
    # How the lines that give the cause begin.
    complaint: ClassVar[str] = (
        r"(?i)\s*(E: |error|problem[ \d]*:|dpkg: error|failed|:: |- |(\S+ : )?(Depends|Conflicts|Breaks): )"
    )

    def __init__(self, request: PackageRequest) -> None:
        self.request = request
        self.options: list[str] = []  # What a stock module's task adds to the commands of apt and dnf.

    @abc.abstractmethod
    def query(self) -> list[Package]:
        """Return the whole database."""

    @abc.abstractmethod
    def offers(self, name: str) -> list[Package]:
        """Return what the lists have under exactly this name, and what provides it."""

    @abc.abstractmethod
    def is_older(self, version: str, other: str) -> bool: ...

    @abc.abstractmethod
    def refresh(self) -> None: ...

    @abc.abstractmethod
    def install(self, targets: Sequence[Wanted]) -> None:
        """Install in one transaction. A target's version is whole, as `offers` gave it."""

    @abc.abstractmethod
    def remove(self, names: Sequence[str]) -> None: ...

    @abc.abstractmethod
    def simulate_install(self, targets: Sequence[Wanted]) -> Transaction: ...

    @abc.abstractmethod
    def removed_by_removal(self, names: Sequence[str]) -> set[str]: ...

    @abc.abstractmethod
    def automatic(self) -> set[str]:
        """Return the names that are installed only as dependencies, and go when nothing needs them."""

    @abc.abstractmethod
    def set_automatic(self, names: Sequence[str], automatic: bool) -> None: ...

    def exclusions(self) -> list[Exclusion]:
        """Return the settings that can keep a package from changing. They serve to explain a failure."""
        return []

    def why_excluded(self, wanted: Wanted, *, offered: bool) -> list[str]:
        """Return the settings that are certain to prevent this change."""
        return []

    def settings_for(self, *names: str) -> list[str]:
        return list(dict.fromkeys(each.setting for each in self.exclusions() if any(map(each.covers, names))))

    def latest(self, name: str, offers: Sequence[Package]) -> str:
        return self.newest(offers)

    def is_interrupted(self) -> bool:
        """Tell whether it refuses all work until `recover`, even if every package is whole."""
        return False

    def recover(self, database: Sequence[Package]) -> bool:
        """Complete an interrupted transaction, and tell whether there was one."""
        return False

    def sources_complaint(self, *options: str) -> str:
        """Return why it cannot read its sources, if one bad source stops it. No server is contacted."""
        return ""

    def why_no_hold(self) -> str | None:
        """Return the fault and the next step, if Keel cannot set or release a hold here."""
        return None

    def set_hold(self, names: Sequence[str], held: bool) -> None:
        raise KeelError(reason="HoldUnsupported", message=f"Keel cannot change a hold: {self.why_no_hold()}")

    def taken_lock(self) -> str | None:
        return next(filter(package_locks.is_locked, self.record_locks), None)

    def newest(self, offers: Sequence[Package]) -> str:
        best = offers[0].version
        for offer in offers[1:]:
            if self.is_older(best, offer.version):
                best = offer.version
        return best

    def wait_for_locks(self) -> None:
        deadline = time.monotonic() + LOCK_SECONDS
        while lock := self.taken_lock():
            if time.monotonic() > deadline:
                raise self._busy(lock)
            time.sleep(_RETRY_SECONDS)

    def ask(self, *argv: str) -> Result:
        """Run a light command that changes nothing."""
        return direct.run(argv, {"LC_ALL": "C", **self.environment})

    def run(self, *argv: str) -> Result:
        """Run a command that changes the host or needs much memory, again while another process has the lock."""
        deadline = time.monotonic() + LOCK_SECONDS
        while True:
            result = commands.detached(argv, {"LC_ALL": "C", **self.environment})
            if result.status in self.good_statuses or not re.search(self.locked, result.output):
                return result
            if time.monotonic() > deadline:
                raise self._busy("its lock")
            time.sleep(_RETRY_SECONDS)

    def checked(self, result: Result, action: str) -> str:
        """Return standard output, or raise the command's failure."""
        if result.status not in self.good_statuses:
            raise self.failure(result, action)
        return result.stdout

    def failure(self, result: Result, action: str) -> CommandError:
        if re.search(self.download_failed, result.output):
            reason, advice = "DownloadFailed", "Check the host's repositories, network and proxy."
        elif self.excluded and re.search(self.excluded, result.output):
            reason, advice = "PackageExcluded", "Remove the exclusion on the host."
        elif re.search(self.conflict, result.output):
            reason = "PackageConflict"
            advice = (
                "Remove a conflicting package first, in a config with state: absent, "
                "or list packages whose versions are tied as name=version items."
            )
        else:
            reason, advice = "PackageManagerFailed", "Read its output; on a cluster, `keel logs` has it."
        message = f"{self.name} could not {action}: {_cause(result, self.complaint)}. {advice}"
        return CommandError(reason=reason, message=message, output=result.output)

    def _busy(self, lock: str) -> KeelError:
        return KeelError(
            reason="PackageManagerBusy",
            message=f"{self.name} waited {LOCK_SECONDS} s for {lock}. Let its holder finish, or clear a stale lock.",
        )


def without_credentials(text: str) -> str:
    return _CREDENTIALS.sub("", text)


def _cause(result: Result, complaint: str) -> str:
    lines = [line for line in result.output.splitlines() if line.strip()]
    complaints = [line for line in lines if re.match(complaint, line) and not line.endswith("...")]
    text = " ".join(" ".join(complaints or lines[-3:]).split()) or f"it exited with {result.status}"
    return abridged(without_credentials(text), 300).rstrip(".")
