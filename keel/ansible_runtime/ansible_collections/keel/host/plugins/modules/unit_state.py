from typing import Any

from ansible.module_utils.basic import AnsibleModule

from keel.ansible_runtime import adapter
from keel.builtin import service
from keel.builtin.shared.report import Report

DOCUMENTATION = {
    "module": "unit_state",
    "short_description": "Keep a systemd unit's state",
    "description": "The unit's state afterwards decides the result.",
    "options": {
        "unit": {"description": "The unit's name.", "required": True},
        "state": {"description": "Started by default unless it is masked.", "choices": ["started", "stopped"]},
        "enabled": {"description": "Whether it starts at boot.", "type": "bool"},
        "masked": {"description": "Whether it is barred from starting.", "type": "bool"},
        "prepare_rollback": {"description": "Only note its state for a rollback.", "type": "bool", "default": False},
    },
}


def _ensure(report: Report, unit: str, *, prepare_rollback: bool, **wanted: Any) -> None:
    if prepare_rollback:
        service.prepare_rollback(unit)
    else:
        service.ensure(report, unit, **wanted)


def main() -> None:
    adapter.run(adapter.parse(AnsibleModule, DOCUMENTATION), _ensure, catch_all=True)


if __name__ == "__main__":
    main()
