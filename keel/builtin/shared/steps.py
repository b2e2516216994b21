"""What the types that write files and then run a host's program share."""

import os
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from keel.ansible_runtime import launcher
from keel.builtin.shared import files, root
from keel.errors import KeelError
from keel.host import atomic

HOST = Path("/")
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")  # Each role's meta/keel.yml has it too.


@dataclass
class Progress:
    """What has been done so far, which a failure must report too."""

    check: bool = False
    changed: bool = False
    diff: str = ""
    needs_restart: bool = True
    warnings: list[str] = field(default_factory=list)

    def put(
        self, path: str, content: bytes | None, mode: int | None = files.DEFAULT_MODE, owner: int | None = None
    ) -> None:
        """Without a mode the file is another's, and keeps its mode and any link to it."""
        symlink = "follow" if mode is None else "replace"
        outcome = files.ensure(
            HOST, path, content, mode=mode, owner=owner, keep_mode=True, symlink=symlink, check=self.check, diff=True
        )
        self.changed |= outcome.changed
        self.diff += outcome.diff


def require_name(param: str, name: str) -> None:
    if not _NAME.fullmatch(name):
        message = f"{param} cannot be {name[:80]!r}. Use letters, digits, dots, hyphens and underscores."
        raise KeelError(reason="InvalidParam", message=message)


def run(module: AnsibleModule, converge: Callable[[Progress], None]) -> None:
    """Enter the host, converge, and exit."""
    progress = Progress(check=module.check_mode)
    try:
        if (outside := root.enter_if_possible()) != HOST:
            launcher.move_into(outside)  # The host's programs need its root, even at the price of a user namespace.
        tempfile.tempdir = next(filter(os.path.isdir, ("/run", "/tmp")), "/")
        converge(progress)
    except KeelError as error:
        changed = progress.changed or isinstance(error.__cause__, atomic.NotDurableError)
        module.fail_json(msg=error.message, keel_reason=error.reason, changed=changed)
    except Exception as error:  # Ansible's own handler would not say that the host has changed.
        module.fail_json(msg=f"{type(error).__name__}: {error}", changed=progress.changed)
    for warning in progress.warnings:
        module.warn(warning)
    diff = {"prepared": progress.diff if module._diff else ""}
    module.exit_json(changed=progress.changed, diff=diff, keel_needs_restart=progress.needs_restart)
