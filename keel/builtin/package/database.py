"""What the host has installed, held against what is wanted."""

from collections.abc import Iterable

from keel.builtin.package.manager import Manager
from keel.builtin.package.model import Package, Wanted
from keel.builtin.package.offers import Offers


class Database:
    """Compares the installed packages with the request, as of the last `query`."""

    def __init__(self, manager: Manager, offers: Offers) -> None:
        self.manager, self.request, self.offers = manager, manager.request, offers
        self.wanted = list(dict.fromkeys(self.request.packages))
        self.packages: list[Package] = []

    def query(self) -> list[Package]:
        self.packages = self.manager.query()
        return self.packages

    def called(self, wanted: Wanted) -> list[Package]:
        purging = self.request.state == "absent" and self.request.purge
        counted = (each for each in self.packages if each.state != "remains" or purging)
        return [each for each in counted if each.is_called(wanted.name)]

    def unmet(self) -> list[Wanted]:
        return [wanted for wanted in self.wanted if not self._is_met(wanted)]

    def wrong_holds(self) -> list[str]:
        if self.request.hold is None or self.request.state == "absent":
            return []
        found = (each for wanted in self.wanted for each in self._providers_of(wanted))
        return sorted({each.name for each in found if each.held != self.request.hold})

    def held(self, packages: Iterable[Wanted]) -> list[str]:
        return sorted({each.name for wanted in packages for each in self.called(wanted) if each.held})

    def automatic(self) -> dict[str, Wanted]:
        """Return each package that is installed only as a dependency, with the item that it stands for."""
        providers = {wanted: self._providers_of(wanted) for wanted in self.wanted}
        automatic = self.manager.automatic() if self.request.mark and any(providers.values()) else set()
        found = {}
        for wanted, packages in providers.items():
            names = {each.name for each in packages}
            if exact := automatic & {name for each in packages if wanted.name in each.aliases for name in each.aliases}:
                found[min(exact)] = wanted  # The item names an architecture, which has a mark of its own.
            elif names and names <= automatic:
                found[min(names)] = wanted  # Of several providers, one is enough.
        return found

    def pinned(self) -> set[str]:
        """Return the packages that already have the version that is wanted."""
        met = (wanted for wanted in self.wanted if wanted.version and self._is_met(wanted))
        return {each.name for wanted in met for each in self.called(wanted)}

    def _providers_of(self, wanted: Wanted) -> list[Package]:
        """Return the packages with the name, or else those that provide it."""
        if (called := self.called(wanted)) or wanted.version or self.request.state == "absent":
            return called
        providers = [each for each in self.packages if wanted.name in each.provides and each.state == "installed"]
        return [] if providers and self.offers.real(wanted) else providers

    def _is_met(self, wanted: Wanted) -> bool:
        found = self._providers_of(wanted)
        if self.request.state == "absent":
            return not found
        found = [each for each in found if each.state == "installed" and each.has_version(wanted.version)]
        if found and self.request.state == "latest" and not wanted.version and (offers := self.offers.real(wanted)):
            return not self.manager.is_older(self.manager.newest(found), self.manager.latest(wanted.name, offers))
        return bool(found)
