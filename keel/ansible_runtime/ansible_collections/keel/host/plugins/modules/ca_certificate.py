"""Keep certificates in the host's trust store, or out of it."""

from ansible.module_utils.basic import AnsibleModule

from keel.builtin import ca_certificate
from keel.builtin.shared import steps, task

DOCUMENTATION = """
module: ca_certificate
short_description: Trust a certificate authority
description: It refreshes the distribution's trust store, and checks the bundle afterwards.
options:
  name: {description: What the files are named after., type: str, required: true}
  content: {description: One or more PEM certificates., type: str, required: true}
  state: {description: Whether they are trusted., type: str, choices: [present, absent], default: present}
"""


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "name": {"type": "str", "required": True},
            "content": {"type": "str", "required": True, "no_log": True},
            "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
        },
        supports_check_mode=True,
    )
    content = task.exact_text(module, "content")
    steps.run(
        module, lambda progress: ca_certificate.ensure(progress, module.params["name"], content, module.params["state"])
    )


if __name__ == "__main__":
    main()
