"""Put packages back as they were, but never at another package's cost. The caller has entered the host."""

from pathlib import Path

from keel.host import notebook

from ..packages import converge, detect
from ..packages.model import Request, Wanted
from ..progress import Progress

# Trying again would not help.
_FOR_GOOD = {
    "PackageConflict": "other packages would have to go",
    "PackageHeld": "it is held",
    "PackageNotFound": "no repository offers it",
    "VersionUnavailable": "no repository offers its earlier version",
}


def undo(progress: Progress) -> None:
    holds, changed = notebook.current.of_kind("hold"), notebook.current.of_kind("package")
    if not (holds or changed):
        return
    _set_holds(progress, [name for name, note in holds.items() if not note.found], held=False)
    _remove(progress, [each for name, note in changed.items() if not note.found for each in note.left or [name]])
    for name, note in changed.items():
        if note.found:
            held = holds[name].found if name in holds else note.found["held"]
            why = _attempt(progress, Request((Wanted(name, note.found["version"]),), hold=held or None))
            if why and not _installed([name]):
                _attempt(progress, Request((Wanted(name),), hold=held or None))
            if why:
                progress.kept.append(f"The package {name} is not back at {note.found['version']}: {why}.")
    _set_holds(progress, [name for name, note in holds.items() if note.found], held=True)


def _remove(progress: Progress, names: list[str]) -> None:
    """They go together, as they may need each other. Failing that, each goes that can."""
    if not names or not _attempt(progress, Request(tuple(map(Wanted, names)), "absent")):
        return
    refused = {name: why for name in names if (why := _attempt(progress, Request((Wanted(name),), "absent")))}
    if len(refused) < len(names):
        _remove(progress, list(refused))
    else:
        progress.kept += [f"The package {name} stays: {why}." for name, why in refused.items()]


def _set_holds(progress: Progress, names: list[str], *, held: bool) -> None:
    if present := _installed(names):
        _attempt(progress, Request(tuple(map(Wanted, present)), hold=held))


def _installed(names: list[str]) -> list[str]:
    database = detect.manager_of(Path("/"))(Request()).query() if names else []
    return [name for name in names if any(each.is_called(name) and each.state == "installed" for each in database)]


def _attempt(progress: Progress, request: Request) -> str:
    """Return why it cannot be done, if it cannot. A fault that may pass is raised."""
    outcome = converge.ensure(request)
    progress.changes += [*(f"-{each}\n" for each in outcome.before), *(f"+{each}\n" for each in outcome.after)]
    if outcome.error and outcome.error.reason not in _FOR_GOOD:
        progress.output = getattr(outcome.error, "output", "")
        raise outcome.error
    return _FOR_GOOD[outcome.error.reason] if outcome.error else ""
