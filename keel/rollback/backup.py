"""Copies of a footprint, and the commands of undo.sh that put them back."""

import contextlib
import errno
import hashlib
import os
import shlex
import shutil
import stat
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

from keel.host import footprint, selinux
from keel.state import store


class Backup:
    """Copies of the files. The script names each before it is taken, so that a crash leaves none behind.

    Taking it adds to the commands what each copy must still be at the rollback. Both stages raise OSError.
    """

    def __init__(
        self, root: Path, host_paths: Iterable[str], home: Path, *, files_only: Container[str] = (), prefix: str = ""
    ) -> None:
        """`prefix` keeps its copies apart from those of another backup in the same home."""
        self.commands: list[str] = []
        self._prefix = prefix
        self._root = root
        self._home = home
        self._stashes: dict[Path, str] = {}
        self._copies: dict[Path, tuple[Path, int]] = {}  # Each with the number of its command.
        listed = {path: footprint.ends(root, path) for path in host_paths}
        ends = {
            end
            for path, its_ends in listed.items()
            for end in (() if footprint.is_shallow(path) else its_ends)
            # A directory in place of a file is a mistake in the config, and all that is in it is others'.
            if path not in files_only or end.is_symlink() or not end.is_dir()
        }
        shallow = {its_ends[0] for path, its_ends in listed.items() if footprint.is_shallow(path)} - ends
        tops = sorted(end for end in ends | shallow if ends.isdisjoint(end.parents))
        parents = sorted({parent for top in tops for parent in top.parents if root in parent.parents})
        conditions = {top: self._condition(top) for top in tops}
        for number, parent in enumerate(filter(Path.is_dir, parents)):
            with self._only_if(next(conditions[top] for top in tops if parent in top.parents)):
                self._add("parent", parent, *_access(parent), f"{prefix}{number}")
        for top in tops:
            with self._only_if(conditions[top]):
                (self._plan_shallow if top in shallow else self._plan)(top)
                self._add("litter", top.parent)
        for parent in sorted({*parents, *shallow.intersection(tops)}, reverse=True):
            if not os.path.lexists(parent):
                self._add("made", parent)

    @property
    def removal(self) -> str:
        """The command that removes the copies."""
        return " ".join(["rm -rf", *self._stashes.values()]) if self._stashes else ":"

    def take(self) -> None:
        for stash in self._stashes:
            stash.mkdir(0o700, exist_ok=bool(self._prefix))
        for original, (copy, number) in self._copies.items():
            _copy(original, copy)
            self.commands[number] += f" {shlex.join(_fingerprint(copy))}"
        for stash in self._stashes:
            store.sync(stash)
            store.sync(stash.parent)

    def _plan_shallow(self, top: Path) -> None:
        """What is in a directory is others'. So one that the change makes goes last, and only if it is empty."""
        if top.is_symlink():
            self._plan(top)
        elif top.is_dir():
            self._add("directory", top, *_access(top))

    def _plan(self, top: Path) -> None:
        if not os.path.lexists(top):
            self._add("absent", top)
            return
        entries = [(top, top.lstat())] if top.is_symlink() else footprint.entries(self._root, self._name(top))
        for path, found in entries:
            if stat.S_ISDIR(found.st_mode):
                self._add("directory", path, *_access(path))
                self._add("only", path, *map(shlex.quote, os.listdir(path)))
            elif stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode):
                stash = self._stash(top.parent)
                copy = stash / f"{self._prefix}{len(self._copies)}"
                self._copies[path] = copy, len(self.commands)
                self._add("file", path, f"{self._stashes[stash]}/{copy.name}", str(found.st_ctime_ns // 10**9))

    def _condition(self, top: Path) -> str:
        """Return the test that the path's mount is there. Its stash is the witness, even if it holds no copy."""
        directory = next(filter(Path.is_dir, top.parents))
        if not (os.path.lexists(top) or os.access(directory, os.W_OK)):
            return "true"
        stash = self._stashes[self._stash(directory)]
        return f"at_hand {shlex.quote(self._name(top))} {stash} {shlex.quote(_volatile_in_boot(directory))}"

    @contextlib.contextmanager
    def _only_if(self, condition: str) -> Iterator[None]:
        self.commands.append(f"if {condition}; then")
        yield
        self.commands.append("fi")

    def _stash(self, directory: Path) -> Path:
        """Return a folder from which a rename reaches the directory. It is in Keel's own, if that will do."""
        if _share_a_mount(self._home, directory):
            stash, word = self._home / "copies", '"$here"/copies'
        else:
            stash = directory / f".keel-undo-{self._home.name}"
            word = f'"$root"{shlex.quote(self._name(stash))}'
        self._stashes[stash] = word
        return stash

    def _add(self, verb: str, path: Path, *words: str) -> None:
        self.commands.append(" ".join([verb, shlex.quote(self._name(path)), *words]))

    def _name(self, path: Path) -> str:
        return "".join(f"/{part}" for part in path.relative_to(self._root).parts)


def sync_path(root: Path, path: str) -> None:
    """Stock modules and scripts sync nothing, so a power cut could lose their files along with the backup."""
    realpaths: set[Path] = set()
    with contextlib.suppress(OSError):  # It may have grown too large to list.
        realpaths.update(
            above for end in footprint.ends(root, path) for above in end.parents if above.is_relative_to(root)
        )
        realpaths.update(entry for entry, _ in footprint.entries(root, path) if entry.is_file() or entry.is_dir())
    for realpath in realpaths:
        with contextlib.suppress(OSError):  # It is a link or is gone, or its file system has nothing to sync.
            descriptor = os.open(realpath, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def _access(directory: Path) -> tuple[str, str, str]:
    found = directory.stat()
    return (
        f"{stat.S_IMODE(found.st_mode):o}",
        f"{found.st_uid}:{found.st_gid}",
        shlex.quote(selinux.label_of(directory)),
    )


def _fingerprint(copy: Path) -> tuple[str, str]:
    """Return it as undo.sh's is_original takes it."""
    found = copy.lstat()
    status = f"{found.st_mode:x} {found.st_uid} {found.st_gid} {found.st_size}"
    if stat.S_ISLNK(found.st_mode):
        return status, os.readlink(copy)
    with copy.open("rb") as file:
        return status, hashlib.file_digest(file, "sha256").hexdigest()


def _share_a_mount(home: Path, directory: Path) -> bool:
    try:  # The kernel compares the mounts before it looks for the file. Two bind mounts share a device number.
        os.rename(home / "nothing", directory / ".keel-nothing")
    except OSError as error:
        if error.errno == errno.EXDEV:
            return False
    return home.stat().st_dev == directory.stat().st_dev


def _volatile_in_boot(directory: Path) -> str:
    """Return this boot's ID if a reboot empties the directory's file system, and else nothing."""
    device = directory.stat().st_dev
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/mountinfo").read_text(errors="replace").split("\n")[:-1]:
            number, kind = line.split(" ")[2], line.partition(" - ")[2].split(" ")[0]
            if number == f"{os.major(device)}:{os.minor(device)}" and kind in ("tmpfs", "ramfs"):
                return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return ""


def _copy(original: Path, copy: Path) -> None:
    found = original.lstat()
    shutil.copyfile(original, copy, follow_symlinks=False)
    made = copy.lstat()
    if (made.st_uid, made.st_gid) != (found.st_uid, found.st_gid):  # First, as it clears security.capability.
        os.chown(copy, found.st_uid, found.st_gid, follow_symlinks=False)
    wanted, present = _attributes(original), _attributes(copy)
    for name in present.keys() - wanted.keys():
        if not name.startswith("security."):  # The kernel gives those, and does not take them back.
            os.removexattr(copy, name, follow_symlinks=False)
    for name, value in wanted.items():
        if name != "security.evm" and present.get(name) != value:  # That one signs the inode's number.
            os.setxattr(copy, name, value, follow_symlinks=False)
    os.utime(copy, ns=(found.st_atime_ns, found.st_mtime_ns), follow_symlinks=False)
    if stat.S_ISREG(found.st_mode):
        with copy.open("rb") as file:
            os.fchmod(file.fileno(), stat.S_IMODE(found.st_mode))
            os.fsync(file.fileno())


def _attributes(path: Path) -> dict[str, bytes]:
    try:
        names = os.listxattr(path, follow_symlinks=False)
    except OSError as error:
        if error.errno == errno.ENOTSUP:
            return {}
        raise
    return {name: os.getxattr(path, name, follow_symlinks=False) for name in names}
