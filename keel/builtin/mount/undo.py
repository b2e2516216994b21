"""Revert the type mount: unmount what the config mounted, and bring back what it found."""

import contextlib
from collections.abc import Iterator

from keel.builtin.mount import checks, live, present, table
from keel.builtin.mount.table import Mounted
from keel.builtin.shared.report import Report
from keel.errors import KeelError
from keel.host import systemctl
from keel.state import revert_notes


def note_live_mounts() -> None:
    """Record what each mount was given while its unit still says so, as a boot has left no record."""
    for path in revert_notes.current.of_kind("mount"):
        if mounted := present.mounted_at(path):
            present.applied_to(present.unit_at(path), mounted).save(path)


def wind_down(report: Report) -> None:
    """Unmount what the config mounted, the innermost first. A mount that is in use stays."""
    for path, note in sorted(revert_notes.current.of_kind("mount").items(), reverse=True):
        if note.found["mounted"]:
            continue
        with _kept_if_busy(report, path):
            if (mounted := present.mounted_at(path)) and not present.applied_to(present.unit_at(path), mounted).what:
                report.kept.append(f"Keel cannot tell that it made the mount on {path}, so that stays.")
            elif mounted:
                live.unmount(report, path)
            live.forget(path)
            live.remove_directories(note.found["made"])


def revert(report: Report) -> None:
    """Bring back the mounts that were there. By now their units are back, and loaded."""
    for path, note in sorted(revert_notes.current.of_kind("mount").items()):
        if not (note.found["mounted"] and systemctl.is_running()):
            continue
        mounted = table.at(path)
        if earlier := present.unit_at(path):
            applied = present.applied_to(earlier, mounted) if mounted else None
            if not (mounted and applied and present.is_kept(earlier, mounted, applied)):
                checks.require_source(report, earlier)
            with _kept_if_busy(report, path):
                present.converge(report, earlier, mounted, applied)
        else:
            _give_back(report, path, mounted, note.found)


def _give_back(report: Report, path: str, mounted: Mounted | None, found: dict[str, str]) -> None:
    """Give a mount that Keel took over the options that it had."""
    if not mounted or live.identity(mounted) != found["mounted"]:
        report.kept.append(f"{path} is no longer the mount that Keel found. Mount that again, or reboot the node.")
        return
    words = live.flag_options(set(found["flags"].split()), mounted)
    # Without bind, a remount reaches the file system itself, and so each other mount of it.
    bound = found.get("bound") or mounted.subtree != "/"
    if not bound and found["sizes"] not in ("", mounted.fs_options):
        live.run_remount(mounted, [*found["sizes"].split(","), *words])
    elif set(found["flags"].split()) != mounted.flags:
        only_flags = bound or revert_notes.digest(mounted.fs_options) == found["options"]
        live.run_remount(mounted, [*["bind"] * bool(only_flags), *words])
    now = table.at(path) or mounted
    if now != mounted:
        report.add(f"remount {path}\n")
    if not bound and revert_notes.digest(now.fs_options) != found["options"]:
        report.kept.append(f"{path} keeps some options of this config until it is next mounted.")
    live.forget(path)


@contextlib.contextmanager
def _kept_if_busy(report: Report, path: str) -> Iterator[None]:
    try:
        yield
    except KeelError as error:
        if error.reason != "MountBusy":
            raise
        if (sentence := f"{path} is in use, so it stays mounted as it is until the node reboots.") not in report.kept:
            report.kept.append(sentence)
