"""ansible-playbook, tied to the agent's life. The first argument is the agent's PID."""

import ctypes
import functools
import gc
import os
import shutil
import signal
import sys

_PR_SET_PDEATHSIG = 1
_CLONE_NEWNS = 0x20000
_MS_PRIVATE = 0x40000
_libc = ctypes.CDLL(None)


def _die_with(parent: int) -> None:
    _libc.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != parent:  # It has died already.
        os._exit(1)


def _provide_shared_memory() -> None:
    """Cover an unusable /dev/shm, where Ansible's locks must live. If that fails, Ansible's error says so."""
    if os.access("/dev/shm", os.W_OK) and shutil.disk_usage("/dev/shm").free > 1 << 20:
        return
    # Only once the mount is private, so that nothing but this run sees the cover.
    if not _libc.unshare(_CLONE_NEWNS) and not _libc.mount(None, b"/dev/shm", None, ctypes.c_ulong(_MS_PRIVATE), None):
        _libc.mount(b"keel", b"/dev/shm", b"tmpfs", ctypes.c_ulong(0), None)


@functools.cache
def set_up_process(parent: int) -> None:
    _die_with(parent)
    # Workers leave the process group that a cancel kills, and would go on to a loop's next item.
    # Modules are spared: subprocess does not call this hook.
    forker = [os.getpid()]
    os.register_at_fork(before=lambda: forker.__setitem__(0, os.getpid()), after_in_child=lambda: _die_with(forker[0]))
    os.umask(0o022)
    _provide_shared_memory()


def set_up_streams() -> None:
    """Send all of Ansible's output one way, so that it stays in order, and drop what its lookups' programs print."""
    sys.stderr = sys.stdout
    with open(os.devnull, "r+b") as nothing:
        for number in (0, 2):  # Nobody would answer a prompt.
            os.dup2(nothing.fileno(), number)


def main() -> None:
    set_up_process(int(sys.argv[1]))
    set_up_streams()
    gc.disable()

    from ansible.cli import playbook

    gc.freeze()
    gc.enable()
    sys.argv[:2] = ["ansible-playbook"]
    playbook.main()


if __name__ == "__main__":
    main()
