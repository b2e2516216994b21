"""What the host's package lists offer."""

import contextlib
import os
import time
from collections.abc import Sequence

from keel.builtin.package.manager import Manager
from keel.builtin.package.model import Package, PackageResult, Wanted, named
from keel.errors import KeelError


class Offers:
    """Looks packages up in the lists, and refreshes those if need be."""

    def __init__(self, manager: Manager, outcome: PackageResult) -> None:
        self.manager, self.request, self.outcome = manager, manager.request, outcome
        self.refresh_error: KeelError | None = None
        self._offers: dict[str, list[Package]] = {}
        self._tried_refresh = False

    def are_fresh(self) -> bool:
        try:
            return 0 <= time.time() - os.stat(self.manager.lists).st_mtime < self.request.cache_valid_time
        except OSError:
            return False

    def refresh_is_due(self) -> bool:
        return bool(self.request.refresh or self.request.cache_valid_time) and not self.are_fresh()

    def refresh_if_asked(self) -> None:
        if self.refresh_is_due():
            self.refresh()
            if self.refresh_error:
                raise self.refresh_error

    def refresh(self) -> bool:
        """Refresh at most once a run, and tell whether this call did. One dead repository need not stop the rest."""
        if self._tried_refresh or self.request.check:
            return False
        self._tried_refresh = True
        self._offers.clear()
        try:
            self.manager.refresh()
        except KeelError as error:
            reason = error.reason if error.reason == "PackageManagerBusy" else "RefreshFailed"
            self.refresh_error = KeelError(reason=reason, message=error.message)
            self.outcome.warnings.append(error.message)
        else:
            self.outcome.refreshed = True
            with contextlib.suppress(OSError):
                os.utime(self.manager.lists)
        return True

    def of(self, wanted: Wanted) -> list[Package]:
        if wanted.name not in self._offers:
            self._offers[wanted.name] = self.manager.offers(wanted.name)
        return self._offers[wanted.name]

    def real(self, wanted: Wanted) -> list[Package]:
        return [each for each in self.of(wanted) if each.is_called(wanted.name)]

    def matching(self, wanted: Wanted) -> list[Package]:
        if wanted.version is None:
            return self.of(wanted)
        return [each for each in self.real(wanted) if each.has_version(wanted.version)]

    def refuse_excluded(self, unmet: Sequence[Wanted]) -> None:
        for wanted in unmet:
            offered = self.request.state != "absent" and bool(self.matching(wanted))
            if settings := self.manager.why_excluded(wanted, offered=offered):
                raise KeelError(
                    reason="PackageExcluded",
                    message=f"{wanted} is excluded on this host by {named(settings)}. Remove that first.",
                )

    def require(self, unmet: Sequence[Wanted]) -> None:
        """Raise unless all are on offer, after a refresh if need be."""
        if not all(map(self.matching, unmet)):
            self.refresh()
        self.refuse_excluded(unmet)
        missing = [wanted for wanted in unmet if not self.matching(wanted)]
        if not missing:
            return
        if self.refresh_error:
            raise self.refresh_error
        if unknown := [wanted.name for wanted in missing if not self.of(wanted)]:
            raise KeelError(
                reason="PackageNotFound",
                message=f"{self.manager.name} has no package {named(unknown)}, even with fresh lists. "
                "Check the name and the host's repositories.",
            )
        offered = self.real(missing[0])
        choice = [each.version for each in offered] or [f"{each.name} in its place" for each in self.of(missing[0])]
        raise KeelError(
            reason="VersionUnavailable",
            message=f"{self.manager.name} does not offer {missing[0]}. Use one of: {named(dict.fromkeys(choice))}.",
        )
