"""Keep a unit started or stopped, enabled and masked."""

from ansible.module_utils.basic import AnsibleModule

from keel.builtin import service
from keel.builtin.shared import progress

DOCUMENTATION = """
module: unit_state
short_description: Keep a systemd unit's state
description: The unit's state afterwards decides the result.
options:
  unit: {description: The unit's name., type: str, required: true}
  state: {description: Started by default unless it is masked., type: str, choices: [started, stopped]}
  enabled: {description: Whether it starts at boot., type: bool}
  masked: {description: Whether it is barred from starting., type: bool}
"""


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "unit": {"type": "str", "required": True},
            "state": {"type": "str", "choices": ["started", "stopped"]},
            "enabled": {"type": "bool"},
            "masked": {"type": "bool"},
        },
        supports_check_mode=True,
    )
    params = module.params
    with progress.reported(module) as done:
        service.ensure(done, params["unit"], state=params["state"], enabled=params["enabled"], masked=params["masked"])


if __name__ == "__main__":
    main()
