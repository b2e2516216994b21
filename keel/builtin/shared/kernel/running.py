"""The part that the kernel's Ansible modules share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from keel.builtin.shared import root
from keel.builtin.shared.kernel.change import Change
from keel.errors import KeelError
from keel.host import enter


def run(module: Any, converge: Callable[[Change], None]) -> None:
    change = Change(Path("/"), check=module.check_mode, sensitive=module.params.get("sensitive", False))
    failure = {}
    try:
        change.root = root.enter_if_possible()
        # Seen from outside, the host's /proc/sys/net holds the values of the pod's own network.
        if change.root != Path("/") and enter.is_live(change.root):
            message = "Cannot enter the host to reach its kernel. Run as root, in a privileged pod with hostPID."
            raise KeelError(reason="NotPrivileged", message=message)
        converge(change)
    except KeelError as error:
        failure = {"msg": error.message, "keel_reason": error.reason}
    for warning in change.warnings:
        module.warn(warning)
    finish = module.fail_json if failure else module.exit_json
    finish(
        changed=change.changed,
        diff={"prepared": change.diff if module._diff else ""},
        keel_needs_restart=change.needs_restart,
        keel_undone=sorted(change.undone),
        **failure,
    )
