"""Reboot a host through its own systemd, and tell what that must wait for."""

import re
from pathlib import Path

from keel import terminal
from keel.errors import KeelError
from keel.host import command, output, package_locks, systemctl, systemd

_SECONDS = 60
_LOGIND = ("org.freedesktop.login1", "/org/freedesktop/login1", "org.freedesktop.login1.Manager")
_TEXT = r'"((?:[^"\\]|\\.)*)"'
_INHIBITOR = re.compile(rf"{_TEXT} {_TEXT} {_TEXT} {_TEXT} \d+ \d+")
# From systemd 255 on, a staged kernel or root would otherwise be entered without the boot loader.
_FULL_REBOOT = {"SYSTEMCTL_SKIP_AUTO_KEXEC": "1", "SYSTEMCTL_SKIP_AUTO_SOFT_REBOOT": "1"}


def busy(root: Path) -> str:
    """Return what a reboot must wait for, as the end of "waits for", or "" if nothing."""
    if lock := package_locks.taken(root):
        return f"the package manager that holds {lock}"
    if not systemctl.runs_in(root):
        return ""
    try:
        unit = _systemd(root).state(package_locks.UNIT)
        if unit.active not in systemctl.AT_REST or unit.has_job:
            return package_locks.UNIT
        return _inhibitor(root)
    except KeelError as error:  # systemd is silent while it is being upgraded.
        return f"an answer from the host's systemd ({error.reason})"


def request(root: Path) -> None:
    """Return once the host has begun to shut down. It is safe to repeat.

    Raises:
        KeelError: RebootFailed.
    """
    if not systemctl.runs_in(root):
        raise _failed(f"{root} is not the root of a running systemd. Give the booted host's root, with its /proc")
    try:
        done = command.run(
            root, [*systemctl.COMMAND, "reboot"], timeout=_SECONDS, environment=systemctl.ENVIRONMENT | _FULL_REBOOT
        )
        # The shutdown itself may end systemctl, and a second request during one is refused.
        if not done.returncode or _systemd(root).is_shutting_down():
            return
    except KeelError as error:
        raise _failed(error.message.rstrip(".")) from error
    said = _shown(done.stderr) or f"exit status {done.returncode}"
    raise _failed(f"systemctl reboot failed: {said.rstrip('.')}. See the node's journal")


def _inhibitor(root: Path) -> str:
    """Name a lock that blocks a shutdown. One that delays it, such as the kubelet's, is systemd's to wait for."""
    try:
        listed = command.run(root, ["busctl", "--auto-start=no", "call", *_LOGIND, "ListInhibitors"], timeout=_SECONDS)
    except KeelError as error:
        if error.reason != "HostCommandMissing":
            raise
        return ""
    for what, who, why, mode in _INHIBITOR.findall(listed.stdout):  # With no logind there are none.
        if "shutdown" in what.split(":") and mode.startswith("block"):
            return f"the shutdown inhibitor of {_shown(who)} ({_shown(why)})"
    return ""


def _systemd(root: Path) -> systemd.Systemd:
    return systemd.Systemd(root, cancelled=lambda: False)


def _shown(text: str) -> str:
    return output.abridged(terminal.printable(" ".join(text.split())), 200)


def _failed(cause: str) -> KeelError:
    return KeelError(reason="RebootFailed", message=f"Keel cannot reboot the host: {cause}.")
