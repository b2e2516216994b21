from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from keel.ansible_runtime import adapter
from keel.builtin import (
    block,
    ca_certificate,
    config_merge,
    kernel_module,
    line,
    mount,
    package,
    package_repository,
    service,
    sysctl,
    systemd_unit,
    user,
)
from keel.builtin.shared import edits, root
from keel.builtin.shared.report import Report
from keel.host import enter
from keel.state import revert_notes

DOCUMENTATION = {
    "module": "undo",
    "short_description": "Revert what the modules of keel.host did for this config",
    "description": "It belongs in tasks/revert.yml, and reads their notes by itself.",
    "options": {
        "early": {"description": "Do only what precedes owned files going back.", "type": "bool", "default": False},
    },
}

_NEED_NO_PROGRAM = {"line", "block", "key", "mode", "created", revert_notes.WRITES, revert_notes.UNDONE}
_NEED_NO_PROGRAM |= {"archive", revert_notes.PATH}
_KERNEL = {"value", "module"}


def _enter() -> Path:
    kinds = {subject.partition(":")[0] for subject in revert_notes.current.data.notes} - _NEED_NO_PROGRAM
    # An ordinary user can revert in a directory what needs neither the host's programs nor its live kernel.
    return root.enter(unless=lambda host: not kinds or (kinds <= _KERNEL and not enter.is_live(host)))


def _revert(report: Report, *, early: bool) -> None:
    if revert_notes.current.of_kind("archive"):
        from keel.builtin import archive  # Its libraries are slow to load, and few reverts need them.

        archive.revert(report, early=early)
    if early:
        mount.note_live_mounts()
        systemd_unit.wind_down(report)
        service.wind_down(report)
        package_repository.revert(report, included=False)
        return
    edits.revert(report, {"line": line.revert, "block": block.revert, "key": config_merge.revert})
    sysctl.revert(report)  # It is sysfs's too.
    kernel_module.revert(report)
    ca_certificate.revert(report)
    package_repository.revert(report, included=False)
    package_repository.revert(report, included=True)
    package_repository.roll_back(report)
    systemd_unit.wind_down(report)
    service.wind_down(report)
    mount.wind_down(report)
    package.revert(report)
    systemd_unit.revert()
    mount.revert(report)
    service.revert(report)
    user.revert(report)


def main() -> None:
    adapter.run(adapter.parse(AnsibleModule, DOCUMENTATION, supports_check_mode=False), _revert, _enter, catch_all=True)


if __name__ == "__main__":
    main()
