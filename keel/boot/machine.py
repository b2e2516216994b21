"""The host that boots: what it runs now, its programs, and writes that GRUB must see after a power cut."""

import contextlib
import ctypes
import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from keel.boot import cmdline
from keel.errors import KeelError
from keel.host import atomic, command, direct, enter, paths, systemctl
from keel.state import store

_FIRST_PID_NAMESPACE = 0xEFFFFFFC  # The kernel gives it this inode on every machine.
_JOURNALLED = (b"ext3", b"ext4", b"f2fs", b"jfs", b"reiserfs", b"xfs")
_MOST_SECONDS = 600
_libc = ctypes.CDLL(None, use_errno=True)


def is_booted(root: Path) -> bool:
    return enter.is_live(root)


def owns_the_kernel(root: Path) -> bool:
    """Return whether the root is a whole machine's, and not a container's, a chroot or a directory."""
    try:
        is_first = (root / "proc/1/ns/pid").stat().st_ino == _FIRST_PID_NAMESPACE
    except OSError:
        return False
    return is_first and os.path.ismount(root / "proc") and systemctl.runs_in(root)


def booted(root: Path) -> cmdline.Booted:
    return cmdline.parse(read(root, "/proc/cmdline") or "")


def kernel_value(root: Path, name: str) -> str:
    return (paths.read_text(root, f"/proc/sys/kernel/{name}") or "").strip()


def boot_id(root: Path) -> str:
    return kernel_value(root, "random/boot_id")


def exists(root: Path, path: str) -> bool:
    try:
        return paths.resolve(root, path).exists()
    except OSError:
        return False


def names_in(root: Path, directory: str) -> list[str]:
    with explained("read", directory):
        return sorted(os.listdir(paths.resolve(root, directory))) if paths.is_directory(root, directory) else []


def read(root: Path, path: str) -> str | None:
    """Return all of a file, as text that `write` turns into the same bytes, or None if it is missing."""
    with explained("read", path):
        try:
            return store.read_bytes(paths.resolve(root, path)).decode(errors="surrogateescape")
        except (FileNotFoundError, NotADirectoryError):
            return None


def write(root: Path, path: str, text: str | None, mode: int = 0o644) -> None:
    """Replace a file whole, or with None remove it. One that is there keeps its mode."""
    old = read(root, path)
    with explained("write", path):
        target = paths.resolve(root, path)
        atomic.remove_stale_temporaries(target)
        if text == old:
            return
        if text is None:
            atomic.remove(target)
        else:
            mode = mode if old is None else stat.S_IMODE(target.stat().st_mode)
            atomic.write(target, text.encode(errors="surrogateescape"), mode)


def run(root: Path, argv: Sequence[str]) -> direct.Result:
    """Run the host's program, from inside the host or from outside."""
    if root == Path("/"):
        return direct.run(argv, enter.host_environment() | systemctl.ENVIRONMENT)
    done = command.run(root, argv, timeout=_MOST_SECONDS, environment=systemctl.ENVIRONMENT)
    return direct.Result(done.returncode, done.stdout, done.stderr)


def complaint(done: direct.Result) -> str:
    return " ".join(done.stderr.split())[-250:].rstrip(".") or f"exit status {done.status}"


def settle(root: Path, directory: str) -> None:
    """Put the directory's file system on its disk as GRUB reads it. GRUB replays no journal, and fsync stops there."""
    if not owns_the_kernel(root):
        return
    with explained("write", directory):
        real = paths.resolve(root, directory)
        descriptor = os.open(real, os.O_RDONLY | os.O_DIRECTORY)
        try:
            if _libc.syncfs(descriptor):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        finally:
            os.close(descriptor)
        point, kind = _mount_of(root, "/" / real.relative_to(root))
    if kind not in _JOURNALLED:
        return
    # The host's systemd runs it. Were it killed with the agent's pod, the file system would stay frozen.
    cycle = 'trap "" HUP INT TERM; fsfreeze --freeze "$$0" && fsfreeze --unfreeze "$$0"'
    unit = ("--quiet", "--collect", "--property=Type=oneshot", "--property=DefaultDependencies=no")
    if (done := run(root, ["systemd-run", *unit, "/bin/sh", "-c", cycle, point])).status:
        message = f"Cannot flush the journal of {point} with fsfreeze: {complaint(done)}. See the node's log."
        raise KeelError(reason="BootUpdateFailed", message=message)


@contextlib.contextmanager
def explained(verb: str, path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"Cannot {verb} {path}: {error.strerror or error}. Fix that on the node."
        raise KeelError(reason="BootUpdateFailed", message=message) from error


def _mount_of(root: Path, path: Path) -> tuple[str, bytes]:
    lines = (root / "proc/1/mounts").read_bytes().splitlines()
    kinds = {os.fsdecode(point): kind for _, point, kind, *_ in (line.split(b" ") for line in lines)}
    return next(((str(each), kinds[str(each)]) for each in (path, *path.parents) if str(each) in kinds), ("/", b""))
