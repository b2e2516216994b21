"""What the kernel has mounted, and what fstab will mount."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from keel.builtin.mount.definition import FLAGS, IN_MEMORY, Mount
from keel.builtin.shared import files
from keel.builtin.shared.kernel import dropins
from keel.builtin.shared.root import HOST
from keel.host import paths


@dataclass(frozen=True)
class Mounted:
    device: str  # major:minor
    subtree: str  # The directory of the file system that it shows.
    path: str
    mount_options: str
    fstype: str
    source: str
    fs_options: str

    @property
    def flags(self) -> set[str]:
        return FLAGS.keys() & self.mount_options.split(",")

    @property
    def is_remote(self) -> bool:
        return Mount(self.path, self.source, _family(self.fstype)).is_remote

    @property
    def has_turned_read_only(self) -> bool:
        """After an error the kernel makes a file system read-only, and leaves the flags of its mounts."""
        return "ro" in self.fs_options.split(",") and "ro" not in self.flags

    def __str__(self) -> str:
        return f"{self.source}{'' if self.subtree == '/' else f'[{self.subtree}]'} ({self.fstype})"

    def shows(self, mount: Mount) -> bool:
        """Tell whether this is the mount's source, under whichever name."""
        if mount.is_bind:
            return os.path.exists(mount.what) and os.path.samefile(mount.what, self.path)
        if mount.fstype and _family(mount.fstype) != _family(self.fstype):
            return False
        if mount.is_disk:
            return self._is_on(mount.what) and self._has_subtree_of(mount)
        if mount.is_named:
            return self.source.rstrip("/") == mount.what.rstrip("/")
        return self.subtree == "/" or self.fstype not in IN_MEMORY  # Or else it is a bound part of another mount.

    def may_show(self, mount: Mount) -> bool:
        """A share or a FUSE driver can show its source under another name than it was asked for."""
        renamed = self.is_remote or (self.fstype.startswith("fuse") and not mount.is_remote)
        return self.shows(mount) or (mount.is_named and renamed)

    def _is_on(self, disk: str) -> bool:
        if Path(disk).is_block_device():
            number = os.stat(disk).st_rdev
            # btrfs makes up a number of its own.
            named = Path(self.source).is_block_device() and os.stat(self.source).st_rdev == number
            return named or self.device == f"{os.major(number)}:{os.minor(number)}"
        image = paths.read_text(HOST, f"/sys/block/{os.path.basename(self.source)}/loop/backing_file")
        return (image or "").removesuffix("\n") == os.path.realpath(disk)

    def _has_subtree_of(self, mount: Mount) -> bool:
        if self.fstype != "btrfs":
            return self.subtree == "/"
        named = [each.removeprefix("subvol=") for each in mount.options if each.startswith("subvol=")]
        return not named or named[-1].strip("/") == self.subtree.strip("/")


def at(path: str) -> Mounted | None:
    """Return the topmost mount on this very path."""
    for line in reversed(os.fsdecode(files.read(HOST, "/proc/self/mountinfo") or b"").split("\n")[:-1]):
        words = line.split(" ")
        if _unescape(words[4]) == path:
            return Mounted(*map(_unescape, (*words[2:6], *words[-3:])))
    return None


def in_fstab(path: str) -> Mount | None:
    for line in dropins.lines(paths.read_text(HOST, "/etc/fstab")):
        what, where, fstype, options, *_ = (*map(_unescape, line.split()), "", "", "")
        if os.path.normpath(where) == path:
            return Mount(path, what, fstype, tuple(options.split(",")))
    return None


def _unescape(word: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), word)


def _family(fstype: str) -> str:
    return {"nfs4": "nfs", "smb3": "cifs", "ext2": "ext4", "ext3": "ext4"}.get(fstype, fstype.removeprefix("fuse."))
