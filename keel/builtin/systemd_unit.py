"""The type systemd_unit: keep a unit's file, or one drop-in, and have systemd load it.

If someone else has touched one of the unit's files, the next run reloads systemd and reports a change, but restarts
nothing. On a revert, a package's unit goes on running when the file that hid it goes.
"""

import contextlib
import hashlib
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from keel.builtin import service
from keel.builtin.shared import files, params, unit_checks, unit_settings
from keel.builtin.shared.report import Report
from keel.builtin.shared.root import HOST
from keel.errors import KeelError
from keel.host import atomic, systemctl
from keel.state import revert_notes

# A marker is here from before a write until its reload. A boot loads every unit, and empties /run.
_PENDING_RELOADS = "/run/keel-units"


@dataclass(frozen=True)
class UnitFile:
    unit: str
    dropin: str | None = None

    @property
    def path(self) -> str:
        return f"{unit_settings.PERSISTENT}/{self.unit}" + (f".d/{self.dropin}.conf" if self.dropin else "")

    @property
    def marker(self) -> str:
        return f"{_PENDING_RELOADS}/{hashlib.sha256(self.path.encode()).hexdigest()}"

    def instance(self, name: str) -> str:
        """Return the unit's name, or an instance's if it is a template, which systemd cannot load as it is."""
        return self.unit.replace("@.", f"@{name}.")


def ensure(report: Report, *, unit: str, dropin: str | None, content: str, state: str, **switches: bool | None) -> None:
    if state == "absent":
        _remove(report, UnitFile(unit, dropin))
    else:
        _provide(report, UnitFile(unit, dropin), params.as_bytes(content), **switches)


def keep_running(file: UnitFile) -> None:
    """Note the file, before it is written, as one whose unit a revert does not stop. The caller sees to that."""
    revert_notes.current.keep(f"unit-file:{file.path}", {"unit": file.unit, "new": False}, path=file.path)


def put_back(report: Report, file: UnitFile, old: bytes | None) -> None:
    _write(report, file, old)
    _reload(report, file)


def wind_down(report: Report) -> None:
    """Stop and disable the units that the config brought, while their files are still there."""
    for path, note in revert_notes.current.of_kind("unit-file").items():
        # The host may have rolled the file back already, which leaves the unit running.
        if note.found["new"] and (os.path.isfile(path) or service.is_rolling_back()):
            _retire(report, UnitFile(note.found["unit"]))


def revert() -> None:
    """Have systemd load the files that the agent has put back."""
    if (written := revert_notes.current.of_kind("unit-file")) and systemctl.is_running():
        systemctl.tell("daemon-reload")
        for note in written.values():
            if note.found["new"]:
                systemctl.run("reset-failed", "--", UnitFile(note.found["unit"]).instance("*"))
    for unit, note in revert_notes.current.of_kind("links").items():
        if note.found:  # With the links of the new [Install] section, it passes for enabled.
            systemctl.tell("reenable", "--", unit)


def _provide(
    report: Report, file: UnitFile, content: bytes, *, enabled: bool | None = None, active: bool | None = None
) -> None:
    if not file.dropin and not content.strip():
        raise params.invalid(f"content is empty, which would mask {file.unit}. Give the unit's text.")
    service.want(file.unit, active=active, enabled=enabled)
    systemctl.require_for(file.unit, active)
    if _is_mask(file):
        raise unit_checks.masked_error(file.unit)
    old, interrupted = files.read(HOST, file.path), os.path.exists(file.marker)
    relink = not file.dropin and old is not None and (interrupted or _install_section(old) != _install_section(content))
    if enabled is not None:
        systemctl.require_installed()
    if active is False:
        unit_checks.refuse_upheld(file.unit)
    if enabled is False and file.dropin:
        unit_checks.refuse_alias(file.unit)
    if old != content:
        enabling = enabled and (relink or systemctl.file_state(file.unit) != "enabled")
        unit_checks.as_proposed(report, file.unit, {file.path: content}, enabled=enabling, active=active)

    _write_and_load(report, file, old, content)
    if report.check and old != content:
        preview = Report(check=True, changes=report.changes, notices=report.notices)
        with contextlib.suppress(KeelError):  # What systemd holds against the old file says nothing of the new one.
            service.switch(preview, file.unit, enabled=enabled, active=active)
    else:
        if enabled and relink and not report.check:
            service.remember("enabled", file.unit, was_enabled := systemctl.file_state(file.unit) == "enabled")
            revert_notes.current.keep_for_a_rollback(f"links:{file.unit}", was_enabled)
            systemctl.tell("disable", "--", file.unit)  # With the old links there, it would pass for enabled.
        service.switch(report, file.unit, enabled=enabled, active=active)
    if active is False:
        unit_checks.name_activators(report, file.unit)


def _write_and_load(report: Report, file: UnitFile, old: bytes | None, content: bytes) -> None:
    """Write the file and reload. A file that systemd cannot load is taken back."""
    earlier, interrupted = len(report.changes), os.path.exists(file.marker)
    _write(report, file, content)
    if not systemctl.is_running() or (report.check and old != content):
        return
    _reload(report, file)
    if fault := systemctl.load_fault(systemctl.show(file.instance("keel"))):
        if old != content:
            put_back(report, file, old)
            if not interrupted:
                del report.changes[earlier:]
        outcome = "" if old == content else f" {file.path} is as it was."
        message = f"systemd cannot load {file.unit} ({fault}).{outcome} See `journalctl -u {file.instance('keel')}`."
        raise KeelError(reason="UnitInvalid", message=message)


def _remove(report: Report, file: UnitFile) -> None:
    """Remove the file. Stop and disable only a unit whose file is there: a package's unit may have the same name."""
    if _is_mask(file):
        return
    whole = not file.dropin and files.read(HOST, file.path) is not None
    if whole and file.instance("*") == file.unit:
        unit_checks.as_loaded(report, file.unit, enabled=None, active=False)
        unit_checks.refuse_upheld(file.unit)
    if whole:
        _retire(report, file)
    _write(report, file, None)
    if os.path.exists(file.marker) and systemctl.is_running():
        _reload(report, file)
    if whole and not report.check and systemctl.is_running():
        systemctl.run("reset-failed", "--", file.instance("*"))


def _retire(report: Report, file: UnitFile) -> None:
    if report.check:
        report.add(f"systemctl disable --now {file.unit}\n")
        return
    if systemctl.is_running():
        if file.instance("*") == file.unit and os.path.isfile(file.path):
            service.switch(report, file.unit, active=False)
        elif file.instance("*") == file.unit:
            systemctl.run("stop", "--", file.unit)  # It fails for a unit that is at rest and has no file.
        else:
            systemctl.tell("stop", "--", file.instance("*"))
    if shutil.which("systemctl") and systemctl.file_state(file.unit) in ("enabled", "enabled-runtime", "indirect"):
        service.remember("enabled", file.unit, systemctl.file_state(file.unit) != "indirect")
        systemctl.tell("disable", "--", file.unit)
        report.add(f"systemctl disable {file.unit}\n")


def _is_mask(file: UnitFile) -> bool:
    if not os.path.islink(file.path):
        return False
    if (target := os.readlink(file.path)) == os.devnull and not file.dropin:
        return True
    message = f"{file.path} is a symbolic link to {target}. Name the unit that it leads to, or remove the link."
    raise KeelError(reason="PathIsSymlink", message=message)


def _write(report: Report, file: UnitFile, content: bytes | None) -> None:
    preview = Report(check=True, sensitive=report.sensitive)
    preview.write(file.path, content)
    if not preview.changed:
        return
    if not report.check:
        revert_notes.current.keep(f"unit-file:{file.path}", {"unit": file.unit, "new": _is_new(file)}, path=file.path)
        marked = systemctl.is_running() and files.ensure(HOST, file.marker, b"").changed
        try:
            Report(sensitive=report.sensitive).write(file.path, content)
        except KeelError as error:
            if isinstance(error.__cause__, atomic.NotDurableError):
                report.add(preview.diff)
            elif marked:
                files.ensure(HOST, file.marker, None)
            raise
        if content is None and file.dropin:
            with contextlib.suppress(OSError):  # Other drop-ins are in it.
                os.rmdir(os.path.dirname(file.path))
    report.add(preview.diff)


def _is_new(file: UnitFile) -> bool:
    """Tell whether the file is known to bring a unit. One that only hides a package's goes on after a revert."""
    try:
        return not file.dropin and systemctl.file_state(file.unit) == "not-found"
    except KeelError:
        return False


def _reload(report: Report, file: UnitFile) -> None:
    """Load what Keel wrote, and what others changed. Only the first is a reason to restart."""
    ours = os.path.exists(file.marker)
    if not ours and not _is_stale(file):
        return
    if not report.check:
        systemctl.tell("daemon-reload")
        if not ours and _is_stale(file):  # A drop-in that is dated in the future looks new after every reload.
            return
    report.add(service.RELOAD, restart=ours)
    if ours and not report.check:
        files.ensure(HOST, file.marker, None)


def _is_stale(file: UnitFile) -> bool:
    shown = systemctl.show(file.instance("keel"))
    # systemd does not look into a drop-in directory that has been made since its last reload.
    dropins = Path(f"{unit_settings.PERSISTENT}/{file.unit}.d").glob("[!.]*.conf")
    if shown["LoadState"] == "loaded" and any(f"/{each.name}" not in shown.get("DropInPaths", "") for each in dropins):
        return True
    # A newer systemd says yes for every unit, even the root slice, after any `enable --no-reload`.
    return shown.get("NeedDaemonReload") == "yes" and systemctl.show("-.slice").get("NeedDaemonReload") != "yes"


def _install_section(content: bytes) -> list[tuple[str, str]]:
    return [pair for pair in unit_settings.assignments(content) if pair[0].startswith("Install.")]
