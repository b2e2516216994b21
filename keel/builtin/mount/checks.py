"""Refuse a mount that cannot work or would hide something, before anything is changed."""

import os
import shutil
from pathlib import Path

from keel.api.validation import units
from keel.builtin.mount import table
from keel.builtin.mount.definition import IN_MEMORY, Mount
from keel.builtin.mount.table import Mounted
from keel.builtin.shared import params
from keel.builtin.shared.report import Report
from keel.errors import KeelError
from keel.host import direct, systemctl

_SETTLE_SECONDS = 5


def conflict(message: str) -> KeelError:
    return KeelError(reason="MountConflict", message=message)


def require_own_path(path: str, unit: str) -> None:
    # The unit that systemd makes from fstab also tells of a line that reaches the path through a link.
    generated = os.path.exists(f"/run/systemd/generator/{unit}") and _is_newer_than_fstab(unit)
    if generated or table.in_fstab(path):
        raise conflict(f"/etc/fstab has a line for {path}. Remove it first, or manage it with the type line.")
    if not table.at(path) and (real := os.path.realpath(path)) != path:
        message = f"{path} leads through a symbolic link, on which systemd does not mount. Give the path {real}."
        raise KeelError(reason="PathIsSymlink", message=message)


def _is_newer_than_fstab(unit: str) -> bool:
    made = Path(f"/run/systemd/generator/{unit}")
    from_fstab = b"SourcePath=/etc/fstab\n" in made.read_bytes() and os.path.exists("/etc/fstab")
    return from_fstab and made.stat().st_mtime > os.stat("/etc/fstab").st_mtime


def require_empty(mount: Mount) -> None:
    try:
        name = min(os.listdir(mount.path), default=None)
    except FileNotFoundError:
        return
    except NotADirectoryError:
        message = f"{mount.path} or one of its parents is not a directory. Remove that, or choose another path."
        raise KeelError(reason="InvalidPath", message=message) from None
    if name and not (mount.is_bind and os.path.realpath(mount.what) == mount.path):
        message = f"{mount.path} holds files, such as {name!r}, which the mount would hide. Move them away first."
        raise KeelError(reason="MountPointNotEmpty", message=message)


def require_nothing_lost(mounted: Mounted) -> None:
    """A bind mount of a directory in memory loses nothing: its source stays."""
    if mounted.fstype in IN_MEMORY and mounted.subtree == "/" and os.listdir(mounted.path):
        message = f"{mounted.path} has to be mounted anew, which would lose its files in memory. Remove them first."
        raise KeelError(reason="MountPointNotEmpty", message=message)


def require_source(report: Report, mount: Mount) -> None:
    """Check mode only warns of a missing source, as the step that makes it has not run either."""
    try:
        if mount.is_bind and not os.path.isdir(mount.what):
            raise _missing(f"The host has no directory {mount.what} to bind. Correct what, or make it first.")
        if mount.is_disk:
            _require_device(mount.what)
            _require_file_system(mount)
        if mount.is_remote and mount.fstype in ("nfs", "nfs4", "") and ":" in mount.what:
            _require_program("mount.nfs", "nfs-common or nfs-utils")
    except KeelError as error:
        if not report.check or error.reason == "InvalidParam":
            raise
        report.warn(error.message)


def _require_device(what: str) -> None:
    """systemd would wait 90 s for a device that udev has not announced."""

    def is_announced() -> bool:
        if not what.startswith("/dev/") or not os.path.exists("/run/udev/control"):
            return True
        return systemctl.show(f"{units.escape_path(what)}.device")["ActiveState"] in systemctl.RUNNING

    if not (os.path.exists(what) and is_announced()):  # The link of a new file system follows mkfs by a moment.
        direct.run(["udevadm", "settle", f"--timeout={_SETTLE_SECONDS}"], {})
    if not os.path.exists(what):
        raise _missing(f"The host has no {what}. Attach the disk, or correct what; `lsblk -f` lists the disks.")
    if not (Path(what).is_block_device() or os.path.isfile(what)):
        raise params.invalid(f"{what} is no block device or image. To mount a directory, add bind to options.")
    if not is_announced():
        raise _missing(f"udev has not told systemd that {what} is ready. See `udevadm info {what}` on the node.")


def _require_file_system(mount: Mount) -> None:
    if any(each.startswith("offset=") for each in mount.options):
        return
    _require_program("blkid", "util-linux")
    done = direct.run(["blkid", "-p", "-o", "export", mount.what], {"LC_ALL": "C"})
    found = {key: value for key, _, value in (line.partition("=") for line in done.stdout.splitlines())}
    if done.status and done.stderr.strip():
        raise _missing(f"Cannot read {mount.what}: {' '.join(done.stderr.split())}. Check the disk, and dmesg.")
    if found.get("USAGE") != "filesystem":
        other = found.get("TYPE") or ("a partition table" if "PTTYPE" in found else "")
        advice = (
            f"It holds {other}, so name another device" if other else "Keel never formats a disk, so make one first"
        )
        raise KeelError(reason="NoFileSystem", message=f"{mount.what} has no file system. {advice}.")
    # Drivers such as ext4 and ntfs3 read types of other names.
    if mount.fstype and mount.fstype[:3] != found["TYPE"][:3]:
        raise params.invalid(f"{mount.what} holds {found['TYPE']}, not {mount.fstype}. Correct what, or remove fstype.")


def _require_program(name: str, package: str) -> None:
    if not shutil.which(name):
        raise KeelError(reason="HostCommandMissing", message=f"The host has no {name}. Install the package {package}.")


def _missing(message: str) -> KeelError:
    return KeelError(reason="MountSourceMissing", message=message)
