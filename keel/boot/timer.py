"""What ends a trial boot that Keel does not commit: the kernel's panic settings, and a timer on the host.

The timer and the commit race for one rename of the marker `ID.armed`, and the loser does nothing.
"""

import contextlib
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from keel.boot import cmdline, machine, record
from keel.host import paths, systemctl
from keel.state import store

_UNITS = "/etc/systemd/system"
_TIMER, _SERVICE, _PANIC = "keel-trial.timer", "keel-trial.service", "keel-trial-panic.service"
_ON_TRIAL = {"panic": "10", "panic_on_oops": "1"}
_HEAD = """\
[Unit]
Description={description}
DefaultDependencies=no
IgnoreOnIsolate=yes
ConditionKernelCommandLine=keel.trial={id}
"""
_TEXTS = {
    _TIMER: (
        "Deadline for Keel's trial boot",
        f"Wants={_PANIC}\n\n[Timer]\nOnBootSec={{seconds}}\nAccuracySec=1\n",
    ),
    # The rename fails on a root that is still read-only, so only a commit may stop the reboot.
    _SERVICE: (
        "Reboot unless Keel has committed this trial boot",
        "FailureAction=reboot\n\n[Service]\nType=oneshot\nTimeoutStartSec=60\n"
        "ExecStart=/bin/sh -c 'mv {marker}.armed {marker}.undoing; test -e {marker}.committed'\n",
    ),
    # A file in sysctl.d may have cancelled the arguments.
    _PANIC: (
        "Reboot on a panic during Keel's trial boot",
        "After=systemd-sysctl.service\n\n[Service]\nType=oneshot\n"
        "ExecStart=-/bin/sh -c 'cd /proc/sys/kernel; read s <panic; test $$s != 0 || echo 10 >panic; "
        "echo 1 >panic_on_oops'\n",
    ),
}


def new_id() -> str:
    return os.urandom(6).hex()


def arguments(root: Path, trial_id: str) -> list[str]:
    """Return what a trial adds to the command line. systemd.wants starts the timer in emergency mode too."""
    words = [f"{cmdline.TRIAL}{trial_id}", "panic=10", "oops=panic", f"systemd.wants={_TIMER}"]
    dracut = ["rd.shell=0", "rd.emergency=reboot", "rd.timeout=300"]
    return words + dracut if machine.exists(root, "/usr/bin/dracut") else words


def obstacle(root: Path) -> str:
    """Return why the timer would not start, if it would not."""
    if not systemctl.runs_in(root):
        return "the host does not run systemd"
    if os.path.lexists(paths.resolve(root, "/etc/systemd/system-generators") / "systemd-debug-generator"):
        return "systemd-debug-generator, which starts the trial's timer, is masked"
    return ""


def install(root: Path, trial_id: str, seconds: float) -> None:
    """Write the units and the marker for the next boot. Nothing starts them in this one."""
    marker = f"{record.DIRECTORY}/{trial_id}"
    for unit, (description, text) in _TEXTS.items():
        values = {"description": description, "id": trial_id, "seconds": max(1, math.ceil(seconds)), "marker": marker}
        machine.write(root, f"{_UNITS}/{unit}", (_HEAD + text).format(**values))
    with machine.explained("write", record.DIRECTORY):
        paths.resolve(root, f"{marker}.armed").touch(0o600)
        store.sync(paths.resolve(root, record.DIRECTORY))


def is_marked(root: Path, trial_id: str, mark: str) -> bool:
    return bool(trial_id) and machine.exists(root, f"{record.DIRECTORY}/{trial_id}.{mark}")


def beat(root: Path, trial_id: str) -> bool:
    """Return whether the commit has won, now or before."""
    home = paths.resolve(root, record.DIRECTORY)
    with machine.explained("write", record.DIRECTORY):
        with contextlib.suppress(FileNotFoundError):
            os.rename(home / f"{trial_id}.armed", home / f"{trial_id}.committed")
        store.sync(home)
    return is_marked(root, trial_id, "committed")


def stop(root: Path) -> None:
    """A timer that cannot be stopped finds the commit's marker, and does nothing."""
    if machine.owns_the_kernel(root):
        machine.run(root, [*systemctl.COMMAND, "stop", _TIMER])


def remove(root: Path) -> None:
    """Remove the units, and the markers of other boots than this."""
    for unit in _TEXTS:
        machine.write(root, f"{_UNITS}/{unit}", None)
    running = machine.booted(root).trial
    for name in machine.names_in(root, record.DIRECTORY):
        trial_id, _, mark = name.partition(".")
        if mark in ("armed", "undoing", "committed") and trial_id != running:
            machine.write(root, f"{record.DIRECTORY}/{name}", None)


def panic_values(root: Path) -> dict[str, str]:
    return {name: machine.kernel_value(root, name) for name in _ON_TRIAL}


def put_back_panic(root: Path, before: Mapping[str, str], old_words: Sequence[str]) -> None:
    """Return the live values to what a plain boot would have. kubelet sets those of a trial itself, and they stay."""
    if os.path.ismount(root / "proc") and not machine.owns_the_kernel(root):
        return
    old, new = _given_by(old_words), _given_by(machine.booted(root).words)
    for name, value in before.items():
        if value not in ("", _ON_TRIAL[name]) and machine.kernel_value(root, name) == _ON_TRIAL[name]:
            plain = new[name] if old[name] != new[name] else value
            with contextlib.suppress(OSError):  # The kernel refuses a malformed argument here too.
                paths.resolve(root, f"/proc/sys/kernel/{name}").write_text(plain)


def _given_by(words: Sequence[str]) -> dict[str, str]:
    seconds = ["panic=0", *cmdline.named(words, {"panic"})][-1].partition("=")[2]
    return {"panic": seconds, "panic_on_oops": str(int("oops=panic" in cmdline.for_kernel(words)))}
