"""Keep a unit's file, or one drop-in, and have systemd load it."""

import contextlib
import hashlib
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from keel.builtin import service
from keel.builtin.shared import files, unit_checks, unit_settings
from keel.builtin.shared.progress import Progress
from keel.errors import KeelError
from keel.host import atomic, systemctl
from keel.state import revert_notes

_ROOT = Path("/")
# A note is here from before a write until its reload. A boot loads every unit, and empties /run.
_PENDING_RELOADS = "/run/keel-units"


@dataclass(frozen=True)
class UnitFile:
    unit: str
    dropin: str | None = None

    @property
    def path(self) -> str:
        return f"{unit_settings.PERSISTENT}/{self.unit}" + (f".d/{self.dropin}.conf" if self.dropin else "")

    @property
    def note(self) -> str:
        return f"{_PENDING_RELOADS}/{hashlib.sha256(self.path.encode()).hexdigest()}"

    def instance(self, name: str) -> str:
        """Return the unit's name, or an instance's if it is a template, which systemd cannot load as it is."""
        return self.unit.replace("@.", f"@{name}.")


def ensure(
    progress: Progress,
    file: UnitFile,
    content: bytes,
    *,
    enabled: bool | None = None,
    active: bool | None = None,
    default_mode: int = 0o644,
) -> None:
    if not file.dropin and not content.strip():
        message = f"content is empty, which would mask {file.unit}. Give the unit's text."
        raise KeelError(reason="InvalidParam", message=message)
    service.want(file.unit, active=active, enabled=enabled)
    systemctl.require_for(file.unit, active)
    if _is_mask(file):
        raise unit_checks.masked_error(file.unit)
    old, interrupted = files.read(_ROOT, file.path), os.path.exists(file.note)
    relink = not file.dropin and old is not None and (interrupted or _install_section(old) != _install_section(content))
    if enabled is not None:
        systemctl.require_installed()
    if active is False:
        unit_checks.refuse_upheld(file.unit)
    if enabled is False and file.dropin:
        unit_checks.refuse_alias(file.unit)
    if old != content:
        enabling = enabled and (relink or systemctl.file_state(file.unit) != "enabled")
        unit_checks.as_planned(progress, file.unit, {file.path: content}, enabled=enabling, active=active)

    _write_and_load(progress, file, old, content, default_mode)
    if progress.check and old != content:
        planned = Progress(True, progress.changes, notices=progress.notices)
        with contextlib.suppress(KeelError):  # What systemd holds against the old file says nothing of the new one.
            service.switch(planned, file.unit, enabled=enabled, active=active)
    else:
        if enabled and relink and not progress.check:
            revert_notes.current.keep(f"enabled:{file.unit}", systemctl.file_state(file.unit) == "enabled")
            systemctl.tell("disable", "--", file.unit)  # With the old links there, it would pass for enabled.
        service.switch(progress, file.unit, enabled=enabled, active=active)
    if active is False:
        unit_checks.name_activators(progress, file.unit)


def _write_and_load(progress: Progress, file: UnitFile, old: bytes | None, content: bytes, default_mode: int) -> None:
    """A file that systemd cannot load is taken back."""
    earlier, interrupted = len(progress.changes), os.path.exists(file.note)
    _write(progress, file, content, default_mode)
    if not systemctl.is_running() or (progress.check and old != content):
        return
    _reload(progress, file)
    if fault := systemctl.load_fault(systemctl.show(file.instance("keel"))):
        if old != content:
            _write(progress, file, old, default_mode)
            _reload(progress, file)
            if not interrupted:
                del progress.changes[earlier:]
        outcome = "" if old == content else f" {file.path} is as it was."
        message = f"systemd cannot load {file.unit} ({fault}).{outcome} See `journalctl -u {file.instance('keel')}`."
        raise KeelError(reason="UnitInvalid", message=message)


def remove(progress: Progress, file: UnitFile) -> None:
    """Stop and disable only a unit whose file is there: the same name may also be a package's unit."""
    if _is_mask(file):
        return
    whole = not file.dropin and files.read(_ROOT, file.path) is not None
    if whole and file.instance("*") == file.unit:
        unit_checks.as_loaded(progress, file.unit, enabled=None, active=False)
        unit_checks.refuse_upheld(file.unit)
    if whole:
        retire(progress, file)
    _write(progress, file, None)
    if os.path.exists(file.note) and systemctl.is_running():
        _reload(progress, file)
    if whole and not progress.check and systemctl.is_running():
        systemctl.run("reset-failed", "--", file.instance("*"))


def retire(progress: Progress, file: UnitFile) -> None:
    if progress.check:
        progress.changes.append(f"systemctl disable --now {file.unit}\n")
        return
    if systemctl.is_running():
        if file.instance("*") == file.unit:
            service.switch(progress, file.unit, enabled=None, active=False)
        else:
            systemctl.tell("stop", "--", file.instance("*"))
    if shutil.which("systemctl") and systemctl.file_state(file.unit) in ("enabled", "enabled-runtime", "indirect"):
        revert_notes.current.keep(f"enabled:{file.unit}", systemctl.file_state(file.unit) != "indirect")
        systemctl.tell("disable", "--", file.unit)
        progress.changes.append(f"systemctl disable {file.unit}\n")


def _is_mask(file: UnitFile) -> bool:
    if not os.path.islink(file.path):
        return False
    if (target := os.readlink(file.path)) == os.devnull and not file.dropin:
        return True
    message = f"{file.path} is a symbolic link to {target}. Name the unit that it leads to, or remove the link."
    raise KeelError(reason="PathIsSymlink", message=message)


def _write(progress: Progress, file: UnitFile, content: bytes | None, default_mode: int = 0o644) -> None:
    def ensure_file(*, check: bool) -> files.Outcome:
        return files.ensure(
            _ROOT, file.path, content, check=check, diff=True, default_mode=default_mode, keep_mode=True
        )

    if not (planned := ensure_file(check=True)).changed:
        return
    if not progress.check:
        revert_notes.current.keep(f"unit-file:{file.path}", {"unit": file.unit, "new": _is_new(file)}, path=file.path)
        noted = systemctl.is_running() and files.ensure(_ROOT, file.note, b"").changed
        try:
            ensure_file(check=False)
        except KeelError as error:
            if isinstance(error.__cause__, atomic.NotDurableError):
                progress.changes.append(planned.diff)
            elif noted:
                files.ensure(_ROOT, file.note, None)
            raise
        if content is None and file.dropin:
            with contextlib.suppress(OSError):  # Other drop-ins are in it.
                os.rmdir(os.path.dirname(file.path))
    progress.changes.append(planned.diff)


def _is_new(file: UnitFile) -> bool:
    """A file that only hides a package's unit is not: that unit goes on after a revert. In doubt, so does any."""
    try:
        return not file.dropin and systemctl.file_state(file.unit) == "not-found"
    except KeelError:
        return False


def _reload(progress: Progress, file: UnitFile) -> None:
    """Load what Keel wrote, and what others changed. Only the first is a reason to restart."""
    ours = os.path.exists(file.note)
    if not ours and not _is_stale(file):
        return
    if not progress.check:
        systemctl.tell("daemon-reload")
        if not ours and _is_stale(file):  # A drop-in that is dated in the future looks new after every reload.
            return
    progress.changes.append(service.RELOAD)
    if not ours:
        progress.no_restart.add(service.RELOAD)
    elif not progress.check:
        files.ensure(_ROOT, file.note, None)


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
