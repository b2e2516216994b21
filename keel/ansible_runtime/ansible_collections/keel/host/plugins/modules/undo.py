"""Take back what the collection's modules have noted."""

from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from keel.ansible_runtime import launcher
from keel.builtin import ca_certificate, package, package_repository
from keel.builtin.shared import edits, progress, root, units
from keel.builtin.shared.kernel import reverts
from keel.host import enter
from keel.state import revert_notes

DOCUMENTATION = """
module: undo
short_description: Undo what the modules of keel.host did for this config
description: It belongs in tasks/revert.yml, and reads their notes by itself.
options:
  early: {description: Do only what must come before owned files go back., type: bool, default: false}
"""

_NEED_NO_PROGRAM = {"line", "block", "key", "mode", "created", revert_notes.WRITES, revert_notes.UNDONE}
_KERNEL = {"value", "module"}


def main() -> None:
    module = AnsibleModule(argument_spec={"early": {"type": "bool", "default": False}})
    kinds = {subject.partition(":")[0] for subject in revert_notes.current.data.notes}
    with progress.reported(module) as done:
        host = root.enter_if_possible()
        # An ordinary user can undo in a directory what needs neither the host's programs nor its live kernel.
        if host != Path("/") and kinds - _NEED_NO_PROGRAM - (set() if enter.is_live(host) else _KERNEL):
            launcher.move_into(host)
            host = Path("/")
        if host == Path("/"):
            root.use_temporary_directory()
        if module.params["early"]:
            units.wind_down(done)
            package_repository.undo(done, included=False)
            return
        edits.undo(done, host)
        reverts.undo(done, host)
        ca_certificate.undo(done)
        package_repository.undo(done, included=False)
        package_repository.undo(done, included=True)
        units.wind_down(done)
        package.undo(done)
        units.undo(done)


if __name__ == "__main__":
    main()
