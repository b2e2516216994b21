from ansible.module_utils.basic import AnsibleModule

from keel.ansible_runtime import adapter
from keel.builtin import systemd_unit
from keel.builtin.shared import root

DOCUMENTATION = {
    "module": "systemd_unit",
    "short_description": "Keep a unit file or a drop-in, loaded by systemd",
    "description": "A running unit is not restarted.",
    "options": {
        "unit": {"description": "The unit's full name.", "required": True},
        "content": {"description": "The file's text. Required unless the state is absent.", "no_log": True},
        "dropin": {"description": "The drop-in's name without its suffix."},
        "enabled": {"description": "Whether the unit starts at boot.", "type": "bool"},
        "active": {"description": "Whether the unit runs now.", "type": "bool"},
        "state": {"description": "Whether the file exists.", "choices": ["present", "absent"], "default": "present"},
        "sensitive": {"description": "Whether a new file's default mode is 0600.", "type": "bool", "default": False},
    },
}


def main() -> None:
    module = adapter.parse(AnsibleModule, DOCUMENTATION, required_if=[("state", "present", ["content"])])
    adapter.run(module, systemd_unit.ensure, root.enter, catch_all=True)


if __name__ == "__main__":
    main()
