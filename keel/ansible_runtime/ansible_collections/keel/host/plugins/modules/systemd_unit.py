"""Keep a unit's file or drop-in."""

from ansible.module_utils.basic import AnsibleModule

from keel.builtin import systemd_unit
from keel.builtin.shared import progress, root, task

DOCUMENTATION = """
module: systemd_unit
short_description: Keep a unit file or a drop-in, loaded by systemd
description: A running unit is not restarted.
options:
  unit: {description: The unit's full name., type: str, required: true}
  content: {description: The file's text. Required unless the state is absent., type: str}
  dropin: {description: The drop-in's name without its suffix., type: str}
  enabled: {description: Whether the unit starts at boot., type: bool}
  active: {description: Whether the unit runs now., type: bool}
  state: {description: Whether the file exists., type: str, choices: [present, absent], default: present}
  sensitive: {description: Whether a new file gets mode 0600., type: bool, default: false}
"""


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "unit": {"type": "str", "required": True},
            "content": {"type": "str", "no_log": True},
            "dropin": {"type": "str"},
            "enabled": {"type": "bool"},
            "active": {"type": "bool"},
            "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
            "sensitive": {"type": "bool", "default": False},
        },
        required_if=[("state", "present", ["content"])],
        supports_check_mode=True,
    )
    params = module.params
    file = systemd_unit.UnitFile(params["unit"], params["dropin"])
    with progress.reported(module) as done:
        root.enter()
        if params["state"] == "absent":
            systemd_unit.remove(done, file)
        else:
            content, mode = task.exact(module, "content"), task.default_mode(module)
            systemd_unit.ensure(
                done, file, content, enabled=params["enabled"], active=params["active"], default_mode=mode
            )


if __name__ == "__main__":
    main()
