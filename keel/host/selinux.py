"""SELinux labels. The policy is the host's, and this Python's own libselinux reads it from inside the host."""

import ctypes
import errno
import functools
import os
import stat
import sys
from pathlib import Path
from typing import Any

ATTRIBUTE = "security.selinux"
_FILE_SYSTEM = "/sys/fs/selinux"
_SELABEL_CTX_FILE = 0

_host: list[ctypes.CDLL] = []  # The library, once this process is in a host that has SELinux on.


@functools.cache
def library() -> ctypes.CDLL | None:
    """Call it before entering a host, whose own libraries need not suit this process."""
    try:
        return ctypes.CDLL("libselinux.so.1")
    except OSError:
        return None


def follow_host() -> bool:
    """Inside a host: if SELinux is on, have all that this process creates labelled by name, and return True."""
    if not (_is_on() and os.path.exists("/etc/selinux/config") and (loaded := library())):
        return False
    loaded.set_selinuxmnt(os.fsencode(_FILE_SYSTEM))
    _host.append(loaded)
    sys.addaudithook(_label_what_is_created)
    return True


def is_followed() -> bool:
    return bool(_host)


def default_label(path: Path, kind: int) -> str:
    """Return what `matchpathcon` does for a stat.S_IF* at the path, or "" if it has nothing or SELinux is off."""
    if not (_host and (rules := _file_contexts())):
        return ""
    # The library's own matchpathcon() would follow a link that is about to be replaced.
    found, real = ctypes.c_char_p(), os.path.join(os.path.realpath(path.parent), path.name)
    if _host[0].selabel_lookup_raw(rules, ctypes.byref(found), os.fsencode(real), kind):
        return ""
    label = os.fsdecode(found.value or b"")
    _host[0].freecon(found)
    return label


def label_of(path: Path) -> str:
    """Return "" if it has none."""
    try:
        return os.fsdecode(os.getxattr(path, ATTRIBUTE, follow_symlinks=False).rstrip(b"\0"))
    except OSError as error:
        if error.errno in (errno.ENODATA, errno.ENOTSUP):
            return ""
        raise


def set_label(path: Path, label: str) -> None:
    """Nothing is done for an empty label, or on a file system that has one label for all of its files."""
    try:
        if label and label != label_of(path):
            os.setxattr(path, ATTRIBUTE, os.fsencode(label) + b"\0", follow_symlinks=False)
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise


@functools.cache
def _file_contexts() -> ctypes.c_void_p:
    """Return a null pointer if the policy has none."""
    _host[0].selabel_open.restype = ctypes.c_void_p
    return ctypes.c_void_p(_host[0].selabel_open(_SELABEL_CTX_FILE, None, 0))


def _is_on() -> bool:
    return os.path.exists(f"{_FILE_SYSTEM}/enforce")


def _label_what_is_created(event: str, arguments: tuple[Any, ...]) -> None:
    """The kernel would label it by its directory and by this process's domain. A program that is run starts afresh."""
    if event == "os.mkdir":
        name, kind = arguments[0], stat.S_IFDIR
    elif event == "os.symlink":
        name, kind = arguments[1], stat.S_IFLNK
    elif event == "open" and arguments[2] & os.O_CREAT and not isinstance(arguments[0], int):
        name, kind = arguments[0], stat.S_IFREG
    else:
        return
    path = Path(os.fsdecode(name))
    # A relative name may be relative to a descriptor.
    label = default_label(path, kind) if path.is_absolute() and not os.path.lexists(path) else ""
    _host[0].setfscreatecon_raw(os.fsencode(label) or None)
