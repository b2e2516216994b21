"""Refuse a transaction that would cost another package, and say what has caused a conflict."""

import contextlib
import re
from collections.abc import Iterator, Sequence

from keel.builtin.package import notes
from keel.builtin.package.database import Database
from keel.builtin.package.manager import CommandError
from keel.builtin.package.model import Transaction, Wanted, named
from keel.errors import KeelError


def refuse_side_effects(database: Database, unmet: Sequence[Wanted], transaction: Transaction) -> None:
    installing = f"Installing {named(map(str, unmet))}"
    if moved := transaction.moved & database.pinned():
        raise conflict(f"{installing} would change the version of {named(sorted(moved))}. Give versions that fit.")
    if database.request.remove_others:
        notes.leaving(database, transaction.removed)
        return
    # Another config may want the newer version, and the two would reverse each other on every run.
    listed = {each.name for wanted in database.wanted for each in database.called(wanted)}
    unnamed = transaction.downgraded - listed
    if unnamed and not database.request.downgrade_others and (kept := sorted(unnamed - database.manager.automatic())):
        raise conflict(
            f"{installing} would downgrade {named(kept)}. If that is meant, list all here as name=version items."
        )
    if others := named(sorted(transaction.removed)):
        fix = f"remove {others} in a config of its own, with state: absent, and name that in this one's dependsOn"
        if any(map(database.called, unmet)):
            fix += "; if their versions are tied, list both here as name=version items"
        raise conflict(f"{installing} would remove {others}, as they conflict. If that is meant, {fix}.")


def removable(database: Database, unmet: Sequence[Wanted]) -> list[str]:
    names = [wanted.name for wanted in unmet]
    listed = {each.name for wanted in unmet for each in database.called(wanted)}
    others = database.manager.removed_by_removal(names) - listed
    if database.request.remove_others:
        notes.leaving(database, others)
    elif others:
        raise conflict(
            f"Removing {named(map(str, unmet))} would remove {named(sorted(others))}. "
            "If that is meant, list those with state: absent."
        )
    return names


@contextlib.contextmanager
def explained(database: Database) -> Iterator[None]:
    """Add the hold or setting that caused a conflict. A manager names only the package."""
    try:
        yield
    except CommandError as error:
        if error.reason not in ("PackageConflict", "PackageExcluded"):
            raise
        words = re.findall(r"\w[\w.+-]*", error.output)
        names = {*words, *(re.sub(r"-\d.*", "", word) for word in words)}
        held = {each.name for each in database.packages if each.held} & names
        held -= set(database.held(database.unmet()))
        causes = [f"This host has {named(settings)}."] if (settings := database.manager.settings_for(*names)) else []
        causes += [f"{named(sorted(held))} is held on this host."] if held else []
        raise CommandError(
            reason=error.reason, message=" ".join([error.message, *causes]), output=error.output
        ) from error


def conflict(message: str) -> KeelError:
    return KeelError(reason="PackageConflict", message=message)
