"""This boot: when it began, and the modules without which there would be no other."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from keel.builtin.kernel_module import modprobe
from keel.builtin.shared import files
from keel.builtin.shared.kernel import dropins
from keel.host import paths

_MOUNTS = ("/", "/usr", "/boot", "/boot/efi", "/var")
_NOT_AWAITED = frozenset({"noauto", "nofail", "_netdev", "x-systemd.automount"})
_REMOTE = re.compile(r"nfs|cifs|smb|ceph|gluster|lustre|fuse\.")


def began(root: Path) -> int:
    found = re.search(r"^btime (\d+)", paths.read_text(root, "/proc/stat") or "", re.MULTILINE)
    return int(found[1]) if found else 0


def identity(root: Path) -> str:
    return (paths.read_text(root, "/proc/sys/kernel/random/boot_id") or "").strip()


def mount_that_needs(root: Path, name: str) -> str | None:
    """Return a file system of the boot whose type or disk needs the module, directly or through another."""
    users, awaited = set(_users(root, name)), {*_MOUNTS, *_awaited(root)}
    # With many containers it is longer than paths.read_text reads.
    for line in os.fsdecode(files.read(root, "/proc/mounts") or b"").split("\n")[:-1]:
        source, mount, kind = line.split(" ")[:3]
        if mount in awaited and users & {kind, *_disk_drivers(root, source, mount)}:
            return mount
    return None


def _awaited(root: Path) -> Iterator[str]:
    """Return the local mounts of fstab without which systemd stops in emergency mode."""
    for line in dropins.lines(paths.read_text(root, "/etc/fstab")):
        _, mount, kind, options, *_ = [*line.split(), "", "", ""]
        if _NOT_AWAITED.isdisjoint(options.split(",")) and not _REMOTE.match(kind):
            yield os.path.normpath(mount)


def _users(root: Path, name: str) -> Iterator[str]:
    yield name
    for holder in paths.resolve(root, f"/sys/module/{name}/holders").glob("*"):
        yield from _users(root, holder.name)


def _disk_drivers(root: Path, source: str, mount: str) -> Iterator[str]:
    if not source.startswith("/"):  # It has no disk, and its server may never answer.
        return iter(())
    node = paths.resolve(root, source)
    # The source can be /dev/root, which does not exist. The mount's own number can be one that btrfs made up.
    number = node.stat().st_rdev if node.is_block_device() else paths.resolve(root, mount).stat().st_dev
    return _drivers(paths.resolve(root, f"/sys/dev/block/{os.major(number)}:{os.minor(number)}"))


def _drivers(device: Path) -> Iterator[str]:
    for each in (device, *device.parents):
        if (link := each / "driver/module").is_symlink():
            yield os.path.basename(os.readlink(link))
        if (uuid := each / "dm/uuid").is_file():
            target = uuid.read_text().partition("-")[0]
            yield {"CRYPT": "dm_crypt", "mpath": "dm_multipath"}.get(target, "dm_mod")
        if (level := each / "md/level").is_file():
            yield re.sub(r"raid[456]$", "raid456", modprobe.canonical(level.read_text().strip()))
        for lower in (*each.glob("slaves/*"), *(each.glob("nvme*/device") if "nvme-subsys" in each.name else ())):
            if lower.resolve() != each:
                yield from _drivers(lower.resolve())
