"""The type mount: keep a file system mounted, now and after a boot, through a systemd mount unit."""

import os
from pathlib import Path

from keel.builtin import systemd_unit
from keel.builtin.mount import checks, definition, live, present, table, undo
from keel.builtin.mount.definition import Mount
from keel.builtin.mount.live import Applied
from keel.builtin.mount.table import Mounted
from keel.builtin.shared import files
from keel.builtin.shared.report import Report
from keel.builtin.shared.root import HOST
from keel.builtin.systemd_unit import UnitFile
from keel.errors import KeelError
from keel.host import systemctl
from keel.state import revert_notes

note_live_mounts, wind_down, revert = undo.note_live_mounts, undo.wind_down, undo.revert


def ensure(report: Report, *, path: str, what: str, fstype: str, options: str, state: str) -> None:
    path = definition.normal_path(path)
    wanted = definition.from_params(path, what, fstype, options) if state == "present" else None
    file = UnitFile(definition.unit_of(path))
    if not systemctl.is_running():  # An image that is not booted gets only the unit.
        systemctl.refuse_foreign(HOST, f"{path} cannot be mounted or unmounted")
        systemctl.require_for(file.unit, active=False)
    revert_notes.current.want(f"mount:{path}")
    if wanted and wanted.is_systemds_own:
        _require_as_it_is(report, wanted)
        return
    checks.require_own_path(path, file.unit)
    if wanted:
        _provide(report, wanted, file)
    else:
        _remove(report, path, file)


def _provide(report: Report, wanted: Mount, file: UnitFile) -> None:
    old, mounted = files.read(HOST, file.path), present.mounted_at(wanted.path)
    earlier = present.unit_at(wanted.path)
    applied = present.applied_to(earlier, mounted) if mounted else None
    if mounted and applied:
        _check_mounted(wanted, mounted, applied)
    else:
        checks.require_empty(wanted)
    if systemctl.is_running() and not (mounted and applied and present.is_kept(wanted, mounted, applied)):
        checks.require_source(report, wanted)

    content = wanted.content(below_a_late_mount=any(map(_may_be_late, Path(wanted.path).parents[:-1])))
    was_enabled = systemctl.file_state(file.unit) == "enabled"
    settled = (
        mounted
        and applied
        and present.is_kept(wanted, mounted, applied)
        and not live.needs_remount(wanted, mounted, applied)
    )
    if not report.check and not (settled and was_enabled and old == content.encode()):
        _note(wanted.path, file, mounted, bound=wanted.is_bind)
    if applied and not report.check:
        applied.save(wanted.path)  # Once the file is new, it no longer says what the live mount was given.
    systemd_unit.ensure(report, unit=file.unit, dropin=None, content=content, state="present", enabled=True)
    report.no_restart.update(report.changes)  # Only a boot reads the unit.
    if not systemctl.is_running():
        report.warn(f"The host is not booted, so {wanted.path} is mounted only at its next boot.")
        return
    try:
        present.converge(report, wanted, mounted, applied)
    except KeelError:
        if not report.check:
            _take_back(report, wanted.path, old, earlier if mounted else None, enabled=was_enabled)
            if table.at(wanted.path) == mounted and not any(each.startswith("unmount ") for each in report.changes):
                report.changes.clear()
        raise


def _may_be_late(parent: Path) -> bool:
    """A mount waits for those above it. A boot that waits for it would wait for them too, or find a cycle."""
    if listed := table.in_fstab(str(parent)):
        return listed.is_remote or not {"nofail", "noauto", "_netdev"}.isdisjoint(listed.options)
    unit = UnitFile(definition.unit_of(str(parent))).path
    return os.path.isfile(unit) and bool((above := present.unit_at(str(parent))) and above.may_be_late)


def _check_mounted(wanted: Mount, mounted: Mounted, applied: Applied) -> None:
    if present.is_kept(wanted, mounted, applied):
        if mounted.has_turned_read_only and not wanted.is_bind:
            message = f"{wanted.path} has turned read-only, as after a disk error. See dmesg, and repair it."
            raise KeelError(reason="MountFailed", message=message)
    elif applied.what:
        checks.require_nothing_lost(mounted)
    else:
        raise checks.conflict(
            f"Something else has mounted {mounted} on {wanted.path}. Unmount it, or choose another path."
        )


def _take_back(report: Report, path: str, old: bytes | None, mounted_before: Mount | None, *, enabled: bool) -> None:
    file = UnitFile(definition.unit_of(path))
    systemctl.tell("disable", "--", file.unit)
    systemd_unit.put_back(report, file, old)
    systemctl.run("reset-failed", "--", file.unit)
    if enabled:
        systemctl.tell("enable", "--", file.unit)
    if mounted_before and not table.at(path):
        try:
            live.mount(report, mounted_before)
        except KeelError as error:
            report.warn(f"The earlier mount is not back. {error.message}")


def _remove(report: Report, path: str, file: UnitFile) -> None:
    old, mounted = files.read(HOST, file.path), present.mounted_at(path)
    earlier = present.unit_at(path)
    if mounted and not present.applied_to(earlier, mounted).what:
        raise checks.conflict(f"Something else has mounted {mounted} on {path}, so Keel leaves it. Unmount it there.")
    if old is not None and not report.check:
        _note(path, file, mounted, bound=bool(earlier and earlier.is_bind))
    if mounted:
        live.unmount(report, path)
    systemd_unit.ensure(report, unit=file.unit, dropin=None, content="", state="absent")
    if not report.check:
        live.forget(path)


def _require_as_it_is(report: Report, wanted: Mount) -> None:
    """systemd mounts a few paths itself, such as /sys/fs/bpf, and takes no unit for them."""
    if not systemctl.is_running():
        return
    mounted = table.at(wanted.path)
    shown = f"{mounted.mount_options},{mounted.fs_options}".split(",") if mounted else []
    if not (mounted and mounted.shows(wanted) and set(wanted.kernel_options) <= set(shown)):
        fault = f"systemd takes no mount unit for {wanted.path}, which is not mounted as the params say"
        raise checks.conflict(f"{fault}. Choose another path, or change its options in /etc/fstab.")
    report.warn(f"systemd itself mounts {wanted.path} at each boot, so Keel writes no unit for it.")


def _note(path: str, file: UnitFile, mounted: Mounted | None, *, bound: bool) -> None:
    found = {
        "bound": bound,
        "mounted": live.identity(mounted) if mounted else "",
        "options": revert_notes.digest(mounted.fs_options) if mounted else "",
        "flags": " ".join(sorted(mounted.flags)) if mounted else "",
        "sizes": mounted.fs_options if mounted and mounted.fstype == "tmpfs" else "",
        "made": [] if mounted else live.missing_directories(path),
    }
    revert_notes.current.keep(f"mount:{path}", found, path=file.path)
    systemd_unit.keep_running(file)
