"""The result of a module that changes the host in several steps, any of which can fail."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from keel.errors import KeelError

if TYPE_CHECKING:
    from ansible.module_utils.basic import AnsibleModule


@dataclass
class Progress:
    """What has been done, or in check mode would be."""

    check: bool
    changes: list[str] = field(default_factory=list)  # The parts of the diff.
    warnings: list[str] = field(default_factory=list)
    output: str = ""  # A failure in full.
    kept: list[str] = field(default_factory=list)  # A sentence for each thing that a revert cannot undo.
    notices: list[str] = field(default_factory=list)  # Warnings that also belong in the config's status.
    no_restart: set[str] = field(default_factory=set)  # The changes that alone restart nothing.

    @property
    def needs_restart(self) -> bool:
        return not self.no_restart.issuperset(self.changes)


@contextlib.contextmanager
def reported(module: AnsibleModule) -> Iterator[Progress]:
    """End the module with what the block did, whatever it raised."""
    progress = Progress(module.check_mode)
    try:
        yield progress
    except KeelError as error:
        detail = {"stdout": progress.output} if progress.output else {}
        module.fail_json(
            msg=error.message,
            keel_reason=error.reason,
            changed=bool(progress.changes),
            keel_needs_restart=progress.needs_restart,
            **detail,
        )
    except Exception as error:  # Ansible's own handler would not say that the host has changed.
        module.fail_json(msg=f"{type(error).__name__}: {error}", changed=bool(progress.changes))
    for warning in (*progress.warnings, *progress.notices):
        module.warn(warning)
    diff = "".join(progress.changes) if module._diff else ""
    module.exit_json(
        changed=bool(progress.changes),
        diff={"prepared": diff},
        keel_kept=progress.kept,
        keel_notices=progress.notices,
        keel_needs_restart=progress.needs_restart,
    )
