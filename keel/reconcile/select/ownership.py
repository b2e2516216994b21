"""Which config may write which path on this node. Of two that cannot both have their way, the older wins."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field

from keel.api.v1 import steps

Seniority = tuple[float, int, str]
"""The least is the oldest: the time of creation, then the position among manifests, then the key."""


@dataclass(frozen=True)
class Claim:
    seniority: Seniority
    params: str
    """A digest of the type and its params."""
    owns: frozenset[str]
    edits: frozenset[str]
    conflicts: Mapping[str, str] = field(default_factory=dict)
    """The configs whose work this one was seen to undo, each with the `pair_digest` of that time."""

    @property
    def paths(self) -> frozenset[str]:
        return self.owns | self.edits


def pair_digest(one: Claim, other: Claim) -> str:
    """Return a digest that holds until either config's params change."""
    return hashlib.sha256("".join(sorted((one.params, other.params))).encode()).hexdigest()


class Claims:
    """Each step has a claim of its own, under its key."""

    def __init__(self) -> None:
        self._claims: dict[str, Claim] = {}
        self._claimants: dict[str, set[str]] = {}
        self._undone_by: dict[str, set[str]] = {}  # Each config, and those that have it among their `conflicts`.
        self._conflicts: dict[str, str] = {}
        self._unresolved: set[str] = set()

    def get(self, key: str) -> Claim | None:
        return self._claims.get(key)

    def stake(self, key: str, claim: Claim | None) -> None:
        old = self._claims.get(key)
        if claim == old:
            return
        self._unresolved |= {key, *self.sharers(key)}
        for path in old.paths if old else ():
            self._claimants[path].discard(key)
            if not self._claimants[path]:
                del self._claimants[path]
        for other in old.conflicts if old else ():
            self._undone_by[other].discard(key)
            if not self._undone_by[other]:
                del self._undone_by[other]
        self._claims.pop(key, None)
        if claim:
            self._claims[key] = claim
            for path in claim.paths:
                self._claimants.setdefault(path, set()).add(key)
            for other in claim.conflicts:
                self._undone_by.setdefault(other, set()).add(key)
            self._unresolved.update(self.sharers(key))

    def sharers(self, key: str) -> dict[str, Claim]:
        """Return the other configs that write one of this one's paths, or conflict with it, oldest first."""
        claim = self._claims.get(key)
        others = {other for path in (claim.paths if claim else ()) for other in self._claimants[path]} - {key}
        if claim:
            others |= {other for other in (*claim.conflicts, *self._undone_by.get(key, ())) if other in self._claims}
        return {other: self._claims[other] for other in sorted(others, key=lambda each: self._claims[each].seniority)}

    def resolve(self) -> list[str]:
        """Judge the claims that have changed, and return the configs whose conflict began, changed or ended."""
        # Whether a config loses depends on whether older ones do, so all that are linked by a path are judged anew.
        linked, frontier = set(self._unresolved), list(self._unresolved)
        while frontier:
            found = self.sharers(frontier.pop()).keys() - linked
            linked |= found
            frontier += found
        self._unresolved.clear()
        before = {key: self._conflicts.pop(key, None) for key in linked}
        present = sorted(linked & self._claims.keys(), key=lambda key: self._claims[key].seniority)
        for key in present:
            if conflict := self._judge(key):
                self._conflicts[key] = conflict
        return [key for key in present if self._conflicts.get(key) != before[key]]

    def conflict(self, key: str) -> str | None:
        """Return why the config may not run, as of the last `resolve`."""
        return self._conflicts.get(key)

    def _judge(self, key: str) -> str | None:
        for other, theirs in self.sharers(key).items():
            ours = self._claims[key]
            if theirs.seniority > ours.seniority:
                return None
            if other in self._conflicts:
                continue
            if path := min(ours.paths & theirs.owns, default=None):
                fault = f"{path} is owned by the older NodeConfig {steps.describe(other)}"
            elif path := min(ours.owns & theirs.edits, default=None):
                fault = f"{path} is edited by the older NodeConfig {steps.describe(other)}"
            elif pair_digest(ours, theirs) in (ours.conflicts.get(other), theirs.conflicts.get(key)):
                path = min(ours.edits & theirs.edits, default=None)
                what = f"edit of {path}" if path else "changes to an account, or to values in the kernel"
                fault = f"This config and the older NodeConfig {steps.describe(other)} keep undoing each other's {what}"
            else:
                continue
            return f"{fault}. Change or delete one of the two."
        return None
