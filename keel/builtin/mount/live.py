"""Mount, remount and unmount, each with a look at the kernel's table afterwards."""

import contextlib
import os
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

from keel.builtin.mount import definition, table
from keel.builtin.mount.definition import FLAGS, Mount
from keel.builtin.mount.table import Mounted
from keel.builtin.shared import records
from keel.builtin.shared.report import Report
from keel.builtin.shared.root import HOST
from keel.errors import KeelError
from keel.host import direct, paths, systemctl
from keel.state import revert_notes

_NOTICE_SECONDS = 10  # For systemd to see that a mount has gone.


@dataclass(frozen=True)
class Applied:
    """What a live mount was given, which the kernel shows in its own words. An option can be a password."""

    what: str  # A digest, or nothing for a mount that Keel has not taken over.
    shown: str  # The mount that this is about.
    options: dict[str, str]  # A digest of each, by name.
    flags: list[str]
    sizes: str  # What a file system in memory shows. Others change their words by themselves.

    @classmethod
    def of(cls, mount: Mount, mounted: Mounted) -> Self:
        options = {each.partition("=")[0]: revert_notes.digest(each) for each in mount.kernel_options}
        sizes = mounted.fs_options if mounted.fstype == "tmpfs" and not mount.is_bind else ""
        return cls(revert_notes.digest(mount.what), identity(mounted), options, sorted(mounted.flags), sizes)

    @classmethod
    def load(cls, mounted: Mounted) -> Self | None:
        found = records.load(HOST, "mount", revert_notes.digest(mounted.path)) or {}
        is_current = found.get("boot") == _boot() and found["applied"]["shown"] == identity(mounted)
        return cls(**found["applied"]) if is_current else None

    def save(self, path: str) -> None:
        records.save(HOST, "mount", revert_notes.digest(path), boot=_boot(), applied=asdict(self))


def identity(mounted: Mounted) -> str:
    return revert_notes.digest(str(mounted))


def forget(path: str) -> None:
    records.drop(HOST, "mount", revert_notes.digest(path))


def is_same_source(wanted: Mount, mounted: Mounted, applied: Applied) -> bool:
    """A source that has a name can show under another than it was asked for."""
    return mounted.shows(wanted) or (wanted.is_named and applied.what == revert_notes.digest(wanted.what))


def needs_remount(wanted: Mount, mounted: Mounted, applied: Applied) -> bool:
    now = replace(Applied.of(wanted, mounted), what=applied.what)
    return now != applied or wanted.flags(mounted.flags) != mounted.flags


def ignores_a_remount(wanted: Mount, mounted: Mounted, applied: Applied) -> bool:
    return mounted.fstype in ("hugetlbfs", "bpf", "ramfs") and bool(_changed_settings(wanted, mounted, applied))


def mount(report: Report, wanted: Mount) -> None:
    """Have systemd mount it, as a boot will."""
    if not report.check:
        made, began = missing_directories(wanted.path), int(time.time())
        _await_rest(wanted.unit)
        systemctl.run("reset-failed", "--", wanted.unit)
        done = systemctl.run("start", "--", wanted.unit)
        if not (mounted := table.at(wanted.path)):
            remove_directories(made)
            raise _failed(f"Cannot mount {wanted.path}: {_cause(wanted.unit, began, done)}")
        Applied.of(wanted, mounted).save(wanted.path)
        if not (wanted.is_remote or mounted.may_show(wanted)):
            report.add(f"mount {wanted.path}\n")
            raise _failed(f"systemd has mounted {mounted} on {wanted.path}. Look for a drop-in of {wanted.unit}")
    report.add(f"mount {wanted.path}\n")


def remount(report: Report, wanted: Mount, mounted: Mounted, applied: Applied) -> None:
    """Change the options in place. Each flag is named, since versions of mount differ on those that are not."""
    flags = wanted.flags(set(applied.flags) - applied.options.keys())
    now = mounted
    if not report.check:
        words = [*(["bind"] if wanted.is_bind else []), *wanted.kernel_options, *flag_options(flags, mounted)]
        now = run_remount(mounted, words)
        Applied.of(wanted, now).save(wanted.path)
        if now.flags != flags:
            report.add(f"remount {wanted.path}\n")
            raise _failed(f"{wanted.path} is {now.mount_options} after its remount. Check the options, and dmesg")
        if now == mounted and applied.options.keys() <= FLAGS.keys() and _shows_all(wanted, now):
            return  # Something else had mounted it just so.
    report.add(f"remount {wanted.path}\n")
    # A remount resets no option that is left out, and a file system may ignore one that is given.
    ignored = not report.check and now.fs_options == mounted.fs_options
    given = Applied.of(wanted, now).options
    if late := [name for name in _changed_settings(wanted, mounted, applied) if ignored or name not in given]:
        report.notices.append(
            f"The change of {', '.join(late)} may reach {wanted.path} only at its next mount or boot."
        )


def flag_options(flags: set[str], mounted: Mounted) -> list[str]:
    return [flag if flag in flags else off for flag, off in FLAGS.items() if flag in flags | mounted.flags]


def run_remount(mounted: Mounted, options: list[str]) -> Mounted:
    arguments = ["-o", ",".join(["remount", *options]), "--source", mounted.source, "--target", mounted.path]
    done = direct.run(["mount", "-t", mounted.fstype, *arguments], {"LC_ALL": "C"})
    if done.status or not (now := table.at(mounted.path)):
        raise _failed(f"Cannot remount {mounted.path}: {_said(done)}. Correct the options, or unmount it first")
    return now


def unmount(report: Report, path: str) -> None:
    """`systemctl stop` would first stop each unit that needs the mount, and unmount all that is below it."""
    if not report.check:
        done = direct.run(["umount", "--", path], {"LC_ALL": "C"})
        if done.status and "busy" in done.stderr:
            message = (
                f"{path} is in use, so it stays mounted. Stop what uses it; `fuser -vm` and `findmnt -R` name that."
            )
            raise KeelError(reason="MountBusy", message=message)
        if done.status:
            raise _failed(f"Cannot unmount {path}: {_said(done)}")
    report.add(f"unmount {path}\n")
    if not report.check:
        forget(path)
        if beneath := table.at(path):
            raise _failed(f"{path} was mounted more than once, and now shows {beneath}. Check it on the node")
        _await_rest(definition.unit_of(path))


def missing_directories(path: str) -> list[str]:
    return [str(each) for each in (Path(path), *Path(path).parents) if not os.path.lexists(each)]


def remove_directories(made: list[str]) -> None:
    for directory in made:
        with contextlib.suppress(OSError):  # Something is in it.
            os.rmdir(directory)


def _changed_settings(wanted: Mount, mounted: Mounted, applied: Applied) -> list[str]:
    """Name the file system's own options that differ, but for those that it already shows as they are wanted."""
    names = {name for name, _ in Applied.of(wanted, mounted).options.items() ^ applied.options.items()}
    shown = {each.partition("=")[0] for each in wanted.options if each in mounted.fs_options.split(",")}
    return sorted(names - shown - {*FLAGS, *",".join(FLAGS.values()).split(",")})


def _shows_all(wanted: Mount, mounted: Mounted) -> bool:
    return set(wanted.kernel_options) <= {*mounted.mount_options.split(","), *mounted.fs_options.split(",")}


def _await_rest(unit: str) -> None:
    """Until systemd has seen that a mount is gone, it takes a start of its unit to be done."""
    deadline = time.monotonic() + _NOTICE_SECONDS
    while systemctl.show(unit)["ActiveState"] in systemctl.RUNNING and time.monotonic() < deadline:
        time.sleep(0.05)


def _cause(unit: str, began: int, done: direct.Result) -> str:
    direct.run(["journalctl", "--sync"], {})
    logged = direct.run(["journalctl", f"--unit={unit}", f"--since=@{began}", "--lines=20", "--output=cat"], {})
    said = [line for line in logged.stdout.splitlines() if line.startswith(("mount:", "mount."))]
    cause = said[-1].removeprefix("mount: ").rstrip(".") if said else _said(done).partition(". See")[0]
    return f"{cause}. Check what and options, and dmesg on the node"


def _said(done: direct.Result) -> str:
    return (done.stderr.strip().splitlines() or [f"exit status {done.status}"])[0].rstrip(".")


def _failed(message: str) -> KeelError:
    return KeelError(reason="MountFailed", message=f"{message}.")


def _boot() -> str:
    return (paths.read_text(HOST, "/proc/sys/kernel/random/boot_id") or "").strip()
