"""Enter the host's root, from a module that the action keel.host.builtin runs."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from keel.errors import KeelError
from keel.host import inside
from keel.host.enter import is_live

HOST = Path("/")


def enter_if_possible() -> Path:
    """Return where the host's `/` now is. Pass it to keel.host.paths.resolve, which stays inside either way."""
    if inside.ROOT_VARIABLE not in os.environ:
        raise KeelError(
            reason="WrongConnection",
            message="This module runs only through Keel's connection. Set ansible_connection to keel.host.root.",
        )
    root = Path(os.environ.pop(inside.ROOT_VARIABLE))
    try:
        # A user namespace would hide the user's other groups, and a file could not keep one.
        inside.move_into(root, user_namespace=False)
    except KeelError as error:
        if error.reason == "HostRootMissing":
            raise
        return root
    return HOST


def enter(unless: Callable[[Path], bool] = lambda _: False) -> Path:
    """Make the host's root this process's own, as its programs need. `unless` may spare a user namespace for that."""
    if (root := enter_if_possible()) != HOST:
        if unless(root):
            return root
        inside.move_into(root)
    tempfile.tempdir = inside.temporary_directory()
    return HOST


def enter_for_secrets() -> Path:
    """Enter, and keep temporary files in memory if the host has a /run, since they may hold credentials."""
    enter()
    tempfile.tempdir = next(filter(os.path.isdir, ("/run", "/tmp")), "/")
    return HOST


def enter_for_kernel() -> Path:
    """Enter if possible, as a live host demands: from outside, its /proc/sys/net shows the pod's own network."""
    if (root := enter_if_possible()) != HOST and is_live(root):
        message = "Cannot enter the host to reach its kernel. Run as root, in a privileged pod with hostPID."
        raise KeelError(reason="NotPrivileged", message=message)
    return root
