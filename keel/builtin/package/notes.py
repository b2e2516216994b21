"""What a run notes of the packages, so that a later revert can put them back."""

from collections.abc import Collection, Mapping, Sequence

from keel.builtin.package.database import Database
from keel.builtin.package.model import Package, Wanted
from keel.state import revert_notes


def versions(database: Database, unmet: Sequence[Wanted]) -> None:
    for wanted in unmet:
        found = next(({"version": each.version, "held": each.held} for each in database.called(wanted)), None)
        revert_notes.current.keep(f"package:{wanted.name}", found)


def leaving(database: Database, names: Collection[str]) -> None:
    """Note the packages that go without being named, so that a revert brings them back as they were."""
    if names and not database.request.check:
        automatic = database.manager.automatic()
        with revert_notes.current.together():
            versions(database, [Wanted(name) for name in names])
            marks({name: Wanted(name) for name in names if name in automatic})


def providers(database: Database, unmet: Sequence[Wanted], before: Sequence[Package]) -> None:
    """Note what a virtual name has brought in, which is known only afterwards."""
    earlier = {each.name for each in before if each.state != "remains"}
    for wanted in unmet:
        new = sorted({each.name for each in database.packages if wanted.name in each.provides} - earlier)
        if new and not database.called(wanted):
            revert_notes.current.keep(f"package:{wanted.name}", None, left=new)


def marks(automatic: Mapping[str, Wanted]) -> None:
    for name, wanted in automatic.items():
        revert_notes.current.keep(f"mark:{name}", "automatic", alias=f"package:{wanted.name}")
