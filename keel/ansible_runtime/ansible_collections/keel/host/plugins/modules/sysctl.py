"""Keep sysctls, live and persisted."""

from ansible.module_utils.basic import AnsibleModule

from keel.builtin import sysctl
from keel.builtin.shared import task
from keel.builtin.shared.kernel import running

DOCUMENTATION = """
module: sysctl
short_description: Set sysctls, and persist them in a file of their own
description: No other key is written or reloaded.
options:
  config: {description: The namespace/name that the file is named for., type: str, required: true}
  settings: {description: Lines of key = value., type: str, required: true}
  state: {description: Whether the file exists., type: str, choices: [present, absent], default: present}
  sensitive: {description: Whether a new file gets mode 0600., type: bool, default: false}
"""


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "config": {"type": "str", "required": True},
            "settings": {"type": "str", "required": True, "no_log": True},
            "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
            "sensitive": {"type": "bool", "default": False},
        },
        supports_check_mode=True,
    )
    settings = task.exact_text(module, "settings")
    running.run(module, lambda change: sysctl.ensure(change, module.params["config"], settings, module.params["state"]))


if __name__ == "__main__":
    main()
