"""Move this process into a host. Only a launcher or a short-lived child calls `enter`."""

import contextlib
import ctypes
import os
from pathlib import Path

from keel.errors import KeelError

_HOST_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy")
# A process cannot change its own PID namespace, and a pod with hostPID has the host's user namespace.
_NAMESPACES = ("cgroup", "ipc", "net", "time", "uts", "mnt")
_CLONE_NEWUSER = 0x10000000
_libc = ctypes.CDLL(None, use_errno=True)


def proxy_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.lower() in _PROXY_VARIABLES}


def host_environment() -> dict[str, str]:
    """Return all that a program on the host inherits."""
    return {"PATH": _HOST_PATH, "HOME": "/root", **proxy_variables()}


def root_missing(root: Path) -> KeelError:
    return KeelError(
        reason="HostRootMissing",
        message=f"The host's root {root} is not a directory. Mount the node's / there with a hostPath volume.",
    )


def host_pid_missing(root: Path) -> KeelError:
    return KeelError(
        reason="HostPIDMissing",
        message=f"Keel does not share the processes of the host at {root}. Set hostPID: true on the pod.",
    )


def not_privileged(root: Path) -> KeelError:
    return KeelError(
        reason="NotPrivileged",
        message=f"Keel may not enter the host at {root}. Run it as root; in a pod, also set privileged: true.",
    )


def is_live(root: Path) -> bool:
    """Tell whether `root` is the root of a running PID 1."""
    if (root / "proc").is_symlink():
        return False
    try:
        return os.path.samefile(root / "proc/1/root", root)
    except PermissionError:
        # There is a PID 1 that we may not look at. A plain chroot could then miss the host and still succeed.
        return os.path.lexists(root / "proc/1")
    except OSError:
        return False


def shares_processes(root: Path) -> bool:
    """Tell whether this process is in the PID namespace of a live host. It needs no privilege."""
    try:
        status = (root / "proc/self/status").read_bytes()
    except OSError:
        return False
    # NSpid has one number for each namespace from that /proc's down to ours.
    return all(len(line.split()) == 2 for line in status.splitlines() if line.startswith(b"NSpid:"))


def foreign_namespaces(root: Path) -> list[Path]:
    """Return the namespaces of a live host that this process has yet to join."""
    theirs = [root / "proc/1/ns" / name for name in _NAMESPACES if os.path.exists(f"/proc/self/ns/{name}")]
    return [path for path in theirs if not os.path.samefile(path, f"/proc/self/ns/{path.name}")]


def enter(root: Path, *, user_namespace: bool = True) -> None:
    """Make `root` this process's `/`, and join its namespaces if it is live. The caller has one thread."""
    if not os.path.isdir(root):
        raise root_missing(root)
    try:
        if is_live(root):
            _join(root)
        else:
            _chroot(root, user_namespace)
    except PermissionError:
        raise not_privileged(root) from None
    os.chdir("/")


class WayBack:
    """Descriptors on this process's root and namespaces, by which it can leave a host again. They close on exec."""

    def __init__(self) -> None:
        self._root = os.open("/", os.O_PATH | os.O_DIRECTORY)
        names = (f"/proc/self/ns/{name}" for name in ("user", *_NAMESPACES))
        self._namespaces = {name: os.open(name, os.O_RDONLY) for name in names if os.path.exists(name)}

    def take(self) -> bool:
        """Tell whether the process is back. From a user namespace there is no way."""
        try:
            self._restore_root()  # First, for this process's own /proc.
            left = [each for name, each in self._namespaces.items() if not _is_open_as(name, each)]
            if any(_libc.setns(each, 0) for each in left):
                return False
            if left:  # Joining a mount namespace sets the root.
                self._restore_root()
        except OSError:
            return False
        return True

    def _restore_root(self) -> None:
        os.fchdir(self._root)
        if os.geteuid() == 0 or not _is_open_as("/", self._root):  # A bind mount has the same inode.
            os.chroot(".")


def _is_open_as(path: str, descriptor: int) -> bool:
    return os.path.samestat(os.stat(path), os.fstat(descriptor))


def _join(root: Path) -> None:
    if not shares_processes(root):
        raise host_pid_missing(root)
    with contextlib.ExitStack() as stack:
        # All are opened first, as joining the mount namespace changes what `root` names.
        descriptors = []
        for path in (root / "proc/1/root", *foreign_namespaces(root)):
            descriptors.append(os.open(path, os.O_RDONLY))
            stack.callback(os.close, descriptors[-1])
        directory, *namespaces = descriptors
        for namespace in namespaces:
            if _libc.setns(namespace, 0):
                raise not_privileged(root)
        if not os.path.samestat(os.fstat(directory), os.stat("/")):
            os.fchdir(directory)
            os.chroot(".")


def _chroot(root: Path, user_namespace: bool) -> None:
    try:
        os.chroot(root)
    except PermissionError:
        if not user_namespace:
            raise
        try:
            _become_root_of_a_user_namespace()
            os.chroot(root)
        except OSError:
            raise KeelError(
                reason="NotPrivileged",
                message=f"Entering {root} needs root or a user namespace, and this user can have neither. Run as root.",
            ) from None


def _become_root_of_a_user_namespace() -> None:
    maps = {"setgroups": "deny", "uid_map": f"0 {os.geteuid()} 1", "gid_map": f"0 {os.getegid()} 1"}
    if _libc.unshare(_CLONE_NEWUSER):
        raise OSError(ctypes.get_errno(), "unshare")
    for name, line in maps.items():
        Path("/proc/self", name).write_bytes(line.encode())
