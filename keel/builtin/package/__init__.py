"""Put packages back as they were, but never at another package's cost. The caller has entered the host."""

import dataclasses
from pathlib import Path

from keel.builtin.package import converge, detect
from keel.builtin.package.manager import Manager
from keel.builtin.package.model import Request, Wanted
from keel.builtin.shared.progress import Progress
from keel.state import revert_notes

# Trying again would not help.
_FOR_GOOD = {
    "PackageConflict": "other packages would have to go or change",
    "PackageExcluded": "the host's settings exclude it",
    "PackageHeld": "it is held",
    "PackageNotFound": "no repository offers it",
    "VersionUnavailable": "no repository offers its earlier version",
}


def undo(progress: Progress) -> None:
    holds, changed = revert_notes.current.of_kind("hold"), revert_notes.current.of_kind("package")
    _set_holds(progress, [name for name, note in holds.items() if not note.found], held=False)
    staying = _remove(
        progress, [each for name, note in changed.items() if not note.found for each in note.left or [name]]
    )
    earlier = {name: note.found for name, note in changed.items() if note.found}
    held = {name for name, found in earlier.items() if (holds[name].found if name in holds else found["held"])}
    _restore(progress, [Wanted(name, found["version"]) for name, found in earlier.items()], held)
    if earlier:  # Only the later versions may have needed them.
        staying = _remove(progress, list(staying))
    progress.kept += [f"The package {name} stays: {why}." for name, why in staying.items()]
    _set_holds(progress, [name for name, note in holds.items() if note.found], held=True)
    # This is left out of the changes, as it is no reason for a restart.
    if marked := _installed(list(revert_notes.current.of_kind("mark"))):
        _manager().wait_for_locks()
        _manager().set_automatic(marked, True)


def _remove(progress: Progress, names: list[str]) -> dict[str, str]:
    """They go together, as they may need each other. Failing that, each goes that can. Return why the rest stay."""
    if not names or not _attempt(progress, Request(tuple(map(Wanted, names)), "absent")):
        return {}
    refused = {name: why for name in names if (why := _attempt(progress, Request((Wanted(name),), "absent")))}
    return _remove(progress, list(refused)) if len(refused) < len(names) else refused


def _restore(progress: Progress, packages: list[Wanted], held: set[str]) -> None:
    """They go back together, as their versions may be tied. Failing that, each goes back that can."""
    if len(packages) > 1:
        _set_holds(progress, sorted(held), held=False)
        try:
            _attempt(progress, Request(tuple(packages)))
        finally:
            _set_holds(progress, sorted(held), held=True)
    for wanted in packages:
        hold = wanted.name in held or None
        why = _attempt(progress, Request((wanted,), hold=hold))
        if why and not _installed([wanted.name]):
            _attempt(progress, Request((Wanted(wanted.name),), hold=hold))
        if why:
            progress.kept.append(f"The package {wanted.name} is not back at {wanted.version}: {why}.")


def _set_holds(progress: Progress, names: list[str], *, held: bool) -> None:
    if present := _installed(names):
        _attempt(progress, Request(tuple(map(Wanted, present)), hold=held))


def _installed(names: list[str]) -> list[str]:
    database = _manager().query() if names else []
    return [name for name in names if any(each.is_called(name) and each.state == "installed" for each in database)]


def _manager() -> Manager:
    return detect.manager_of(Path("/"))(Request())


def _attempt(progress: Progress, request: Request) -> str:
    """Return why it cannot be done, if it cannot. A fault that may pass is raised."""
    outcome = converge.ensure(dataclasses.replace(request, mark=False, downgrade_others=True))
    if diff := "".join([*(f"-{each}\n" for each in outcome.before), *(f"+{each}\n" for each in outcome.after)]):
        progress.changes.append(diff)
        if not outcome.needs_restart:
            progress.no_restart.add(diff)
    if outcome.error and outcome.error.reason not in _FOR_GOOD:
        progress.output = getattr(outcome.error, "output", "")
        raise outcome.error
    return _FOR_GOOD[outcome.error.reason] if outcome.error else ""
