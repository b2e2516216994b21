"""Put units back as they were. The caller has entered the host."""

import os

from keel.builtin import service, systemd_unit
from keel.builtin.shared.progress import Progress
from keel.host import systemctl
from keel.state import revert_notes


def wind_down(progress: Progress) -> None:
    """Stop and disable while the files that say how are still there."""
    noted = revert_notes.current
    for path, note in noted.of_kind("unit-file").items():
        if note.found["new"] and os.path.isfile(path):
            systemd_unit.retire(progress, systemd_unit.UnitFile(note.found["unit"]))
    for kind, switch in (
        ("active", {"enabled": None, "active": False}),
        ("enabled", {"enabled": False, "active": None}),
    ):
        for unit, note in noted.of_kind(kind).items():
            if not note.found and systemctl.file_state(unit) != "not-found":
                service.switch(progress, unit, **switch)


def undo(progress: Progress) -> None:
    noted = revert_notes.current
    if (written := noted.of_kind("unit-file")) and systemctl.is_running():
        systemctl.tell("daemon-reload")
        for note in written.values():
            if note.found["new"]:
                systemctl.run("reset-failed", "--", systemd_unit.UnitFile(note.found["unit"]).instance("*"))
    masks = noted.of_kind("masked")
    for unit in (unit for unit, note in masks.items() if not note.found):
        service.unmask(progress, unit)
    for kind, switch in (("enabled", {"enabled": True, "active": None}), ("active", {"enabled": None, "active": True})):
        for unit in (unit for unit, note in noted.of_kind(kind).items() if note.found):
            if (state := systemctl.file_state(unit)) in ("not-found", "masked"):
                progress.kept.append(f"{unit} was {kind}, but it is {state} now.")
            else:
                service.switch(progress, unit, **switch)
    for unit in (unit for unit, note in masks.items() if note.found):
        service.mask(progress, unit)
