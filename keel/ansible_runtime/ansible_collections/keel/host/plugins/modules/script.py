"""Run a script when another says that it is needed."""

from ansible.module_utils.basic import AnsibleModule

from keel.builtin import script
from keel.builtin.shared import progress, root, task

DOCUMENTATION = """
module: script
short_description: Check, apply and check again
description: Each script is for the host's /bin/sh -e, unless its first line names an interpreter.
options:
  check: {description: Exits with 0 if there is nothing to do. It runs in check mode too., type: str}
  apply: {description: Makes the check pass., type: str}
  revert: {description: Runs in place of the other two., type: str}
"""


def main() -> None:
    module = AnsibleModule(
        argument_spec={name: {"type": "str", "no_log": True} for name in ("check", "apply", "revert")},
        required_together=[("check", "apply")],
        required_one_of=[("apply", "revert")],
        mutually_exclusive=[("apply", "revert")],
        supports_check_mode=True,
    )
    with progress.reported(module) as done:
        root.enter()
        if module.params["revert"] is not None:
            script.revert(done, task.exact(module, "revert"))
        else:
            script.ensure(done, check=task.exact(module, "check"), apply=task.exact(module, "apply"))


if __name__ == "__main__":
    main()
