"""The type package: one algorithm, in converge.py, over a small class for each package manager."""

import dataclasses
from pathlib import Path

from keel.builtin.package import converge, detect, rollback
from keel.builtin.package.manager import Manager
from keel.builtin.package.model import PackageRequest, Wanted
from keel.builtin.shared.report import Report
from keel.state import revert_notes

# Trying again would not help.
_FOR_GOOD = {
    "PackageConflict": "other packages would have to go or change",
    "PackageExcluded": "the host's settings exclude it",
    "PackageHeld": "it is held",
    "PackageNotFound": "no repository offers it",
    "VersionUnavailable": "no repository offers its earlier version",
}


ensure = converge.ensure


def revert(report: Report) -> None:
    """Put packages back as they were, but never at another package's cost."""
    if rollback.is_in_use("running"):
        if rollback.has_notes():
            rollback.roll_back(report, _manager())
        return
    holds, changed = revert_notes.current.of_kind("hold"), revert_notes.current.of_kind("package")
    _set_holds(report, [name for name, note in holds.items() if not note.found], held=False)
    added = [each for name, note in changed.items() if not note.found for each in note.left or [name]]
    staying = _remove(report, added)
    earlier = {name: note.found for name, note in changed.items() if note.found}
    held = {name for name, found in earlier.items() if (holds[name].found if name in holds else found["held"])}
    _restore(report, [Wanted(name, found["version"]) for name, found in earlier.items()], held)
    if earlier:  # Only the later versions may have needed them.
        staying = _remove(report, list(staying))
    report.kept += [f"The package {name} stays: {why}." for name, why in staying.items()]
    _set_holds(report, [name for name, note in holds.items() if note.found], held=True)
    # This is left out of the changes, as it is no reason for a restart.
    if marked := _installed(list(revert_notes.current.of_kind("mark"))):
        _manager().wait_for_locks()
        _manager().set_automatic(marked, True)


def _remove(report: Report, names: list[str]) -> dict[str, str]:
    """Remove them together, as they may need each other, or else each that can go. Return why the rest stay."""
    if not names or not _attempt(report, PackageRequest(tuple(map(Wanted, names)), "absent")):
        return {}
    refused = {name: why for name in names if (why := _attempt(report, PackageRequest((Wanted(name),), "absent")))}
    return _remove(report, list(refused)) if len(refused) < len(names) else refused


def _restore(report: Report, packages: list[Wanted], held: set[str]) -> None:
    """Restore them together, as their versions may be tied, or else each that can go back."""
    if len(packages) > 1:
        _set_holds(report, sorted(held), held=False)
        try:
            _attempt(report, PackageRequest(tuple(packages)))
        finally:
            _set_holds(report, sorted(held), held=True)
    for wanted in packages:
        hold = wanted.name in held or None
        why = _attempt(report, PackageRequest((wanted,), hold=hold))
        if why and not _installed([wanted.name]):
            _attempt(report, PackageRequest((Wanted(wanted.name),), hold=hold))
        if why:
            report.kept.append(f"The package {wanted.name} is not back at {wanted.version}: {why}.")


def _set_holds(report: Report, names: list[str], *, held: bool) -> None:
    if present := _installed(names):
        _attempt(report, PackageRequest(tuple(map(Wanted, present)), hold=held))


def _installed(names: list[str]) -> list[str]:
    database = _manager().query() if names else []
    return [name for name in names if any(each.is_called(name) and each.state == "installed" for each in database)]


def _manager() -> Manager:
    return detect.manager_of(Path("/"))(PackageRequest())


def _attempt(report: Report, request: PackageRequest) -> str:
    """Carry out the request, or return why it cannot be done. A fault that may pass is raised."""
    outcome = converge.ensure(dataclasses.replace(request, mark=False, downgrade_others=True))
    if outcome.changed:
        report.add(outcome.diff, restart=outcome.needs_restart)
        report.packages += outcome.moves
    if outcome.error and outcome.error.reason not in _FOR_GOOD:
        report.output = getattr(outcome.error, "output", "")
        raise outcome.error
    return _FOR_GOOD[outcome.error.reason] if outcome.error else ""
