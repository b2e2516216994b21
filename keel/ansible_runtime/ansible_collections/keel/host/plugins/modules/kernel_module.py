"""Keep a kernel module loaded, unloaded or blocked."""

from ansible.module_utils.basic import AnsibleModule

from keel.builtin import kernel_module
from keel.builtin.shared import task
from keel.builtin.shared.kernel import running

DOCUMENTATION = """
module: kernel_module
short_description: Load, unload or block a kernel module, and persist that
description: A loaded module is never reloaded.
options:
  config: {description: The namespace/name that the files are named for., type: str, required: true}
  module: {description: The module's name., type: str, required: true}
  options: {description: Words of the form name=value., type: str}
  state: {description: What becomes of it., type: str, choices: [present, absent, blocked], default: present}
  sensitive: {description: Whether a new file gets mode 0600., type: bool, default: false}
"""


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "config": {"type": "str", "required": True},
            "module": {"type": "str", "required": True},
            "options": {"type": "str", "no_log": True},
            "state": {"type": "str", "choices": ["present", "absent", "blocked"], "default": "present"},
            "sensitive": {"type": "bool", "default": False},
        },
        supports_check_mode=True,
    )
    params, options = module.params, task.exact_text(module, "options")
    running.run(
        module,
        lambda change: kernel_module.ensure(change, params["config"], params["module"], options, params["state"]),
    )


if __name__ == "__main__":
    main()
