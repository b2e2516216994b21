"""Keep one value under /sys."""

from ansible.module_utils.basic import AnsibleModule

from keel.builtin import sysfs
from keel.builtin.shared import task
from keel.builtin.shared.kernel import running

DOCUMENTATION = """
module: sysfs
short_description: Set one value under /sys
description: It is written in place, and read back.
options:
  path: {description: A file under /sys., type: str, required: true}
  value: {description: One line of text., type: str, required: true}
  config: {description: "The namespace/name of the config, to find conflicts with others.", type: str}
"""


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "path": {"type": "str", "required": True},
            "value": {"type": "str", "required": True, "no_log": True},
            "config": {"type": "str"},
        },
        supports_check_mode=True,
    )
    value = task.exact_text(module, "value")
    running.run(module, lambda change: sysfs.ensure(change, module.params["path"], value, module.params["config"]))


if __name__ == "__main__":
    main()
