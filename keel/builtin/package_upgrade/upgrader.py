"""Which packages an upgrade takes, and what it needs from a package manager."""

import abc
import contextlib
import fnmatch
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from keel.builtin.package.manager import Manager
from keel.builtin.package.model import Package, named
from keel.errors import KeelError

# Their versions follow the cluster's, so only the type package moves them.
ALWAYS_EXCLUDED = (
    *("kubelet", "kubeadm", "kubectl", "kubernetes", "kubernetes[0-9].[0-9][0-9]", "kubernetes-node"),
    *("kubernetes*-kubelet*", "kubernetes*-kubeadm", "kubernetes*-client", "rke2-agent", "rke2-common", "rke2-server"),
    *("containerd", "containerd.io", "containerd[0-9]", "cri-o", "cri-o[0-9]*", "cri-o-runc", "cri-dockerd"),
    *("docker", "docker.io", "docker-ce", "docker-ce-cli", "docker-cli", "docker-engine"),
    *("moby-cli", "moby-containerd", "moby-engine", "moby-runc", "runc", "crun", "runsc", "kata-containers"),
)


@dataclass(frozen=True)
class Plan:
    """One transaction, as the manager has simulated it."""

    arriving: Sequence[Package] = ()
    to_freeze: frozenset[str] = frozenset()  # Names that must be left alone too, or it would remove a package or fail.
    kept_back: Sequence[str] = ()  # Those with an upgrade that the manager cannot make.
    frozen: frozenset[str] = field(default_factory=frozenset)  # The names that it was told to leave as they are.


class Upgrader(abc.ABC):
    """The commands of an upgrade. They write no hold or setting, so a run that is cut off leaves none behind."""

    security_data: ClassVar[str]  # What tells security updates from others.

    def __init__(self, manager: Manager, *, security: bool, exclude: Sequence[str]) -> None:
        self.manager, self.security = manager, security
        self._patterns = (*ALWAYS_EXCLUDED, *exclude)
        self.database: list[Package] = []
        self._in_the_way = frozenset[str]()  # Each costs a simulation to find, so it is kept for the run's next plan.

    @abc.abstractmethod
    def has_lists(self) -> bool: ...

    @abc.abstractmethod
    def has_security_data(self) -> bool: ...

    @abc.abstractmethod
    def simulate(self, frozen: frozenset[str]) -> Plan: ...

    @abc.abstractmethod
    def carry_out(self, plan: Plan, *, download_only: bool) -> None: ...

    def refresh(self) -> None:
        self.manager.refresh()

    def plan(self) -> Plan:
        """Return the largest upgrade that removes nothing, and touches nothing that is held or excluded."""
        self.database = self.manager.query()
        frozen = frozenset(each.name for each in self.database if each.held or self._is_excluded(each))
        while True:
            frozen |= self._in_the_way
            plan = self.simulate(frozen)
            forbidden = (each.name for each in plan.arriving if each.name in frozen or self._is_excluded(each))
            if not (unwanted := plan.to_freeze.union(forbidden)):
                return plan
            if unwanted <= frozen:
                raise KeelError(
                    reason="PackageConflict",
                    message=f"{self.manager.name} finds no upgrade that leaves {named(sorted(unwanted))} alone. "
                    "Add the packages that need that change to exclude.",
                )
            self._in_the_way |= unwanted

    def _is_excluded(self, package: Package) -> bool:
        names = (package.name, package.name.partition(":")[0], *package.aliases)
        return any(fnmatch.fnmatchcase(name, pattern) for name in names for pattern in self._patterns)


def unfinished_in(database: Sequence[Package]) -> list[Package]:
    return [each for each in database if each.state in ("unconfigured", "damaged")]


@contextlib.contextmanager
def temporary_file(text: str) -> Iterator[str]:
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", prefix="keel-upgrade-") as file:
        file.write(text)
        file.flush()
        yield file.name
