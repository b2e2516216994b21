"""End all the processes of a module's session, but never a package manager."""

import os
import re
import signal
import time

from keel.host import processes

POLL_SECONDS = 0.1
_SECONDS_TO_OBEY_A_SIGNAL = 2
_PACKAGE_MANAGER = re.compile(
    r"apt(-get|itude)?|dpkg(-.+)?|unattended-upgr.*|(micro|t)?dnf(-?\d)?|yum|rpm(-ostree)?"
    r"|zypper|transactional-u.*|pacman|apk"
)


class SparedError(Exception):
    """The session holds a package manager."""

    def __init__(self, manager: processes.Process) -> None:
        super().__init__(manager.name)
        self.manager = manager


def end(session: int) -> bool:
    """Send SIGTERM and then SIGKILL, and tell whether all have ended.

    Raises:
        SparedError: Before either signal.
    """
    for number in (signal.SIGTERM, signal.SIGKILL):
        if manager := _package_manager(session):
            raise SparedError(manager)
        if _signal_session(session, number):
            return True
    return False


def _package_manager(session: int) -> processes.Process | None:
    table = [process for process in processes.table() if not process.zombie]
    family = [process for process in table if process.session == session]
    for process in family:  # The list grows: descendants count, even in a session of their own.
        family.extend(child for child in table if child.parent == process.pid and child.session != session)
        # A package manager can be a script, as in `python3 /usr/bin/dnf`.
        scripts = process.arguments()[1:3] if "python" in process.name else []
        if any(_PACKAGE_MANAGER.fullmatch(os.path.basename(name)) for name in (process.name, *scripts)):
            return process
    return None


def _signal_session(session: int, number: signal.Signals) -> bool:
    """Signal each member once, and tell whether all have ended."""
    signalled: set[processes.Identity] = set()
    deadline = time.monotonic() + _SECONDS_TO_OBEY_A_SIGNAL
    while members := [each for each in processes.table() if each.session == session and not each.zombie]:
        if time.monotonic() > deadline:
            return False
        processes.kill((member for member in members if member.identity not in signalled), number)
        signalled.update(member.identity for member in members)
        time.sleep(POLL_SECONDS)
    return True
