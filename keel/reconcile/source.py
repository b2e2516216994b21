"""The boundary of a pass."""

from collections.abc import Container
from datetime import timedelta
from typing import Protocol

from keel.facts.snapshot import Facts
from keel.reconcile.outcome import Outcome
from keel.reconcile.select import decide
from keel.reconcile.select.resolve import Candidate, Resolved


class Source(Protocol):
    """Where configs come from and results go: the cluster, or files and a terminal."""

    def facts(self) -> Facts:
        """Return the latest snapshot."""

    def paused(self) -> bool:
        """Return whether all runs on this node are held back."""

    def is_shutting_down(self) -> bool:
        """Return whether a failure may be due to this process's or the host's stop, and a later run will follow."""

    def reaches_cluster(self) -> bool:
        """Return whether the API server answers now, on a new connection. With no cluster it never does."""

    def requeue(self, key: str, reason: str) -> None:
        """Have a config run again soon, whatever its interval."""

    def requeue_after(self, key: str, delay: timedelta) -> bool:
        """Bring a config that is due back in a later pass. Return False if there will be none."""

    def queued(self, keys: list[str]) -> None:
        """Note which configs are due in this pass."""

    def last_run(self, resolved: Resolved) -> decide.LastRun | None:
        """Return this node's last run of this very object."""

    def start(self, resolved: Resolved, reason: str) -> bool:
        """Note that a run begins. Return False to drop it, if the config was edited or deleted while it waited."""

    def report(self, resolved: Resolved, outcome: Outcome) -> None:
        """Take a result. This must not block or fail."""

    def is_outdated(self, candidate: Candidate) -> bool:
        """Return whether the config or one of its inputs has changed since. It then comes to a later pass."""

    def arrivals(self, seconds: float, but: Container[str]) -> list[Candidate]:
        """Wait at most this long for other configs that want attention. An empty list means that no more will come."""
