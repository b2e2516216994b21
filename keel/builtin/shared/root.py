"""The host's root, for a module whose action has set the connection's `module_enters`."""

import os
import tempfile
from pathlib import Path

from keel.ansible_runtime import launcher
from keel.errors import KeelError


def enter_if_possible() -> Path:
    """Return where the host's `/` now is. Pass it to keel.host.paths.resolve, which stays inside either way."""
    if launcher.ROOT_VARIABLE not in os.environ:
        raise KeelError(
            reason="WrongConnection",
            message="This module runs only through Keel's connection. Set ansible_connection to keel.host.root.",
        )
    root = Path(os.environ.pop(launcher.ROOT_VARIABLE))
    try:
        # A user namespace would hide the user's other groups, and a file could not keep one.
        launcher.move_into(root, user_namespace=False)
    except KeelError as error:
        if error.reason == "HostRootMissing":
            raise
        return root
    return Path("/")


def enter() -> None:
    """Make the host's root this process's own, as running the host's programs needs."""
    if (root := enter_if_possible()) != Path("/"):
        launcher.move_into(root)
    use_temporary_directory()


def use_temporary_directory() -> None:
    tempfile.tempdir = launcher.host_temporary_directory()
