from ansible.module_utils.basic import AnsibleModule

from keel.ansible_runtime import adapter
from keel.builtin import service

DOCUMENTATION = {
    "module": "unit_state",
    "short_description": "Keep a systemd unit's state",
    "description": "The unit's state afterwards decides the result.",
    "options": {
        "unit": {"description": "The unit's name.", "required": True},
        "state": {"description": "Started by default unless it is masked.", "choices": ["started", "stopped"]},
        "enabled": {"description": "Whether it starts at boot.", "type": "bool"},
        "masked": {"description": "Whether it is barred from starting.", "type": "bool"},
    },
}


def main() -> None:
    adapter.run(adapter.parse(AnsibleModule, DOCUMENTATION), service.ensure, catch_all=True)


if __name__ == "__main__":
    main()
