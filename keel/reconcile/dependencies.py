"""dependsOn and provides, on one node."""

from collections.abc import Iterator
from dataclasses import dataclass

from keel.api.nodeconfig import NodeConfig
from keel.api.references import Dependency
from keel.errors import KeelError

NOT_READY = "DependencyNotReady"


@dataclass(frozen=True)
class Obstacle:
    reason: str
    message: str


class Dependencies:
    def __init__(self) -> None:
        self._needs: dict[str, list[Dependency]] = {}
        self._provides: dict[str, list[str]] = {}
        self._satisfied: dict[str, bool] = {}
        self._blocked: dict[str, Obstacle] = {}
        self._reverting: set[str] = set()

    def note(
        self, key: str, config: NodeConfig | KeelError, *, excluded: bool, applied: bool, reverting: bool = False
    ) -> None:
        """A config that is not for this node satisfies its dependents, and needs nothing.

        Among configs that are being reverted the order is the other way round, and `applied` means reverted.
        """
        blocked = self._blocked.get(key)
        self.forget(key)
        if reverting:
            self._reverting.add(key)
        self._satisfied[key] = excluded or applied
        if blocked and not excluded:
            self._blocked[key] = blocked
        if not isinstance(config, KeelError):
            if config.spec.provides:
                self._provides[key] = config.spec.provides
            if config.spec.needs and not excluded:
                self._needs[key] = config.spec.needs

    def finish(self, key: str, *, applied: bool) -> None:
        self._satisfied[key] = applied

    def forget(self, key: str) -> None:
        for known in (self._needs, self._provides, self._satisfied, self._blocked):
            known.pop(key, None)
        self._reverting.discard(key)

    def of(self, key: str) -> Iterator[str]:
        """Yield the configs that go before this one."""
        if key in self._reverting:
            # A cycle has no right order, and must not hold a deletion for good.
            yield from (each for each in sorted(self._reverting) if key in self._needed(each) and not self._cycle(each))
        else:
            yield from self._needed(key)

    def _needed(self, key: str) -> Iterator[str]:
        """A config that is being reverted counts only for others that are."""
        for need in self._needs.get(key, ()):
            yield from (each for each in self._targets(key, need) if self._are_alike(key, each))

    def _are_alike(self, key: str, other: str) -> bool:
        return (key in self._reverting) == (other in self._reverting)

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

    def _obstacle(self, key: str) -> Obstacle | None:
        if key in self._reverting:
            first = [each for each in self.of(key) if not self._satisfied[each]]
            return Obstacle(NOT_READY, f"waiting for the revert of {', '.join(first)}") if first else None
        if cycle := self._cycle(key):
            return Obstacle("DependencyCycle", f"spec.dependsOn forms a cycle: {' -> '.join(cycle)}. Remove one link.")
        awaited = []
        for need in self._needs.get(key, ()):
            targets = self._targets(key, need)
            if not targets:
                awaited.append(f"the role {need.role}, which no NodeConfig provides")
            for target in targets:
                if target not in self._satisfied:
                    awaited.append(f"{target}, which does not exist")
                elif target in self._reverting:
                    awaited.append(f"{target}, which is being deleted")
                elif not self._satisfied[target]:
                    awaited.append(f"{target} (role {need.role})" if need.role else target)
        return Obstacle(NOT_READY, f"waiting for {'; '.join(dict.fromkeys(awaited))}") if awaited else None

    def _targets(self, key: str, need: Dependency) -> list[str]:
        if need.role:
            providers = (other for other, roles in self._provides.items() if need.role in roles and other != key)
            return sorted(other for other in providers if self._are_alike(key, other))
        return [f"{need.namespace or key.partition('/')[0]}/{need.name}"]

    def _cycle(self, key: str) -> list[str] | None:
        """Return the shortest way from the config back to itself."""
        ways, seen = [[key]], set()
        for way in ways:
            for target in self._needed(way[-1]):
                if target == key:
                    return [*way, key]
                if target not in seen:
                    seen.add(target)
                    ways.append([*way, target])
        return None
