"""dependsOn and provides, on one node."""

import contextlib
import graphlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from keel.api.v1.nodeconfig import NodeConfig
from keel.api.v1.references import Dependency
from keel.errors import KeelError

NOT_READY = "DependencyNotReady"
Progress = Literal["", "asks", "awaits_reboot"]
"""How far a config that is not applied has come with its maintenance."""


@dataclass(frozen=True)
class Obstacle:
    reason: str
    message: str
    awaited: tuple[str, ...] = ()
    """The configs that it waits for. Empty if it also waits for one that is missing."""
    all_ask: bool = False
    """Whether it has a disruption, and could run in the maintenance that those ask for."""


@dataclass(frozen=True)
class _Links:
    needs: tuple[Dependency, ...] = ()
    provides: tuple[str, ...] = ()
    reverting: bool = False
    disruptive: bool = False


_NO_LINKS = _Links()


class Dependencies:
    def __init__(self) -> None:
        self._links: dict[str, _Links] = {}
        self._graph: _Graph | None = None
        self._satisfied: dict[str, bool] = {}
        self._blocked: dict[str, Obstacle] = {}
        self._progress: dict[str, Progress] = {}

    def note(
        self, key: str, config: NodeConfig | KeelError, *, excluded: bool, applied: bool, reverting: bool = False
    ) -> None:
        """A config that is not for this node satisfies its dependents, and needs nothing.

        Among configs that are being reverted the order is the other way round, and `applied` means reverted.
        """
        self._satisfied[key] = excluded or applied
        if excluded:
            self._blocked.pop(key, None)
        if isinstance(config, KeelError):
            self._link(key, _Links(reverting=reverting))
        else:
            needs = () if excluded else tuple(config.spec.needs)
            self._link(
                key, _Links(needs, tuple(config.spec.provides), reverting, bool(needs and config.spec.disruption))
            )

    def finish(self, key: str, *, applied: bool, progress: Progress = "") -> None:
        self._satisfied[key] = applied
        self._progress[key] = progress

    def leaves_maintenance(self, key: str) -> None:
        """Note that its dependents can no longer share a visit or a reboot with it."""
        self._progress.pop(key, None)

    def forget(self, key: str) -> None:
        self._progress.pop(key, None)
        self._satisfied.pop(key, None)
        self._blocked.pop(key, None)
        self._link(key, _NO_LINKS)

    def of(self, key: str) -> list[str]:
        """Return the configs that go before this one."""
        if self._is_reverting(key):
            # A cycle has no right order, and must not hold a deletion for good.
            return [each for each in self.dependents(key) if not self.cycle(each)]
        return self._known().needed.get(key, [])

    def dependents(self, key: str) -> list[str]:
        return sorted(self._known().dependents.get(key, ()))

    def cycle(self, key: str) -> list[str] | None:
        """Return the shortest way from the config back to itself."""
        return self._known().cycle(key)

    def check(self, key: str) -> Obstacle | None:
        """Return what keeps the config from running now, and remember it for `moved`."""
        self._blocked.pop(key, None)
        if obstacle := self._obstacle(key):
            self._blocked[key] = obstacle
        return obstacle

    def moved(self) -> list[str]:
        """Return the blocked configs whose obstacle has since gone or become another."""
        keys = [key for key, obstacle in self._blocked.items() if self._obstacle(key) != obstacle]
        for key in keys:
            del self._blocked[key]
        return keys

    def _link(self, key: str, links: _Links) -> None:
        if links != self._links.get(key, _NO_LINKS):
            self._graph = None
        self._links[key] = links
        if links == _NO_LINKS:
            del self._links[key]

    def _known(self) -> "_Graph":
        self._graph = self._graph or _Graph(self._links)
        return self._graph

    def _is_reverting(self, key: str) -> bool:
        return self._links.get(key, _NO_LINKS).reverting

    def _obstacle(self, key: str) -> Obstacle | None:
        if self._is_reverting(key):
            first = [each for each in self.of(key) if not self._satisfied[each]]
            return Obstacle(NOT_READY, f"waiting for the revert of {', '.join(first)}") if first else None
        if cycle := self.cycle(key):
            return Obstacle("DependencyCycle", f"spec.dependsOn forms a cycle: {' -> '.join(cycle)}. Remove one link.")
        awaited, existing, links = [], [], self._links.get(key, _NO_LINKS)
        for need in links.needs:
            targets = self._known().targets(key, need)
            if not targets:
                awaited.append(f"the role {need.role}, which no NodeConfig provides")
            for target in targets:
                if target not in self._satisfied:
                    awaited.append(f"{target}, which does not exist")
                elif self._is_reverting(target):
                    awaited.append(f"{target}, which is being deleted")
                elif not (self._satisfied[target] or self._shares(key, target, "awaits_reboot")):
                    awaited.append(f"{target} (role {need.role})" if need.role else target)
                    existing.append(target)
        if not awaited:
            return None
        keys = tuple(dict.fromkeys(existing)) if len(existing) == len(awaited) else ()
        all_ask = bool(keys) and all(self._shares(key, each, "asks") for each in keys)
        return Obstacle(NOT_READY, f"waiting for {'; '.join(dict.fromkeys(awaited))}", keys, all_ask)

    def _shares(self, key: str, target: str, progress: Progress) -> bool:
        return self._links[key].disruptive and self._progress.get(target) == progress


class _Graph:
    """Who needs whom, worked out once for all. A config that is being reverted counts only for others that are."""

    def __init__(self, links: Mapping[str, _Links]) -> None:
        self._links = links
        self._providers: dict[str, list[str]] = {}
        for key in sorted(links):
            for role in dict.fromkeys(links[key].provides):
                self._providers.setdefault(role, []).append(key)
        self.needed = {
            key: [each for need in own.needs for each in self.targets(key, need) if self._are_alike(key, each)]
            for key, own in links.items()
        }
        self.dependents: dict[str, set[str]] = {}
        for key, targets in self.needed.items():
            for target in targets:
                self.dependents.setdefault(target, set()).add(key)
        self._tangled = _unsortable(self.needed) & _unsortable(self.dependents)

    def targets(self, key: str, need: Dependency) -> list[str]:
        if need.role:
            return [
                other for other in self._providers.get(need.role, ()) if other != key and self._are_alike(key, other)
            ]
        return [f"{need.namespace or key.partition('/')[0]}/{need.name}"]

    def cycle(self, key: str) -> list[str] | None:
        reached_from: dict[str, str] = {}
        frontier = [key] if key in self._tangled else []
        for each in frontier:
            for target in self.needed[each]:
                if target in self._tangled and target not in reached_from:
                    reached_from[target] = each
                    frontier.append(target)
            if key in reached_from:
                way = [key, reached_from[key]]
                while way[-1] != key:
                    way.append(reached_from[way[-1]])
                return way[::-1]
        return None

    def _are_alike(self, key: str, other: str) -> bool:
        return self._links[key].reverting == self._links.get(other, _NO_LINKS).reverting


def _unsortable(edges: Mapping[str, Iterable[str]]) -> set[str]:
    """Return the keys that are in a cycle, or lead to one."""
    sorter, left = graphlib.TopologicalSorter(edges), set(edges)
    with contextlib.suppress(graphlib.CycleError):  # It then still gives all that no cycle holds up.
        sorter.prepare()
    while ready := sorter.get_ready():
        sorter.done(*ready)
        left.difference_update(ready)
    return left
