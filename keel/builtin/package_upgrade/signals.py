"""What a host shows when its packages need a reboot. A probe that fails or is missing only warns."""

import os
import shutil

from keel.builtin.package import commands, dnf, zypper
from keel.builtin.package.manager import Manager
from keel.builtin.package.model import named
from keel.builtin.shared.report import Report
from keel.host import direct, output
from keel.state import revert_notes

_FLAG = "/run/reboot-required"
_ZYPPER_SAYS_YES = 102


def request_reboots(report: Report, manager: Manager | None) -> None:
    if os.path.exists(_FLAG):
        names = _packages_behind_the_flag(report)
        cause = f", for {named(name for name in names if name.isprintable())}" if names else ""
        report.request_reboot(f"reboot-required:{revert_notes.digest(' '.join(names))[:12]}", f"{_FLAG} exists{cause}.")
    if isinstance(manager, dnf.Dnf):
        _ask_needs_restarting(report, manager)
    elif isinstance(manager, zypper.Zypper):
        answer = manager.ask("env", "ZYPP_LOGFILE=/dev/null", "zypper", "--non-interactive", "needs-rebooting")
        if answer.status == _ZYPPER_SAYS_YES:
            report.request_reboot("needs-rebooting", "zypper needs-rebooting asks for a reboot.")
        elif answer.status:
            _warn(report, "zypper needs-rebooting", answer, "Run it on the host to see why.")


def _packages_behind_the_flag(report: Report) -> list[str]:
    try:
        return sorted({name[:200] for name in commands.read(f"{_FLAG}.pkgs").split()})
    except OSError as error:
        report.warn(f"Cannot read {_FLAG}.pkgs: {error.strerror}.")
        return []


def _ask_needs_restarting(report: Report, manager: dnf.Dnf) -> None:
    plugin = [manager.program, "--cacheonly", "--disablerepo=*", "needs-restarting"]
    answer = manager.ask(*(["needs-restarting"] if shutil.which("needs-restarting") else plugin), "-r")
    # dnf exits with 1 after an error too, and for a command that it does not have.
    if answer.status == 1 and ("Reboot is required" in answer.output or not answer.stderr.strip()):
        # It names no package: the list that a wrong clock gives can shrink, and would then earn a second reboot.
        report.request_reboot("needs-restarting", "needs-restarting -r asks for a reboot.")
    elif answer.status:
        _warn(report, "needs-restarting -r", answer, "Install it, as with the package dnf-plugins-core or yum-utils.")


def _warn(report: Report, probe: str, answer: direct.Result, advice: str) -> None:
    said = output.abridged(" ".join((answer.stderr or answer.stdout).split()), 120) or f"status {answer.status}"
    report.notices.append(f"{probe} gave no answer ({said}), so Keel may miss a reboot that the host needs. {advice}")
