from ansible.module_utils.basic import AnsibleModule

from keel.ansible_runtime import adapter
from keel.builtin import ca_certificate
from keel.builtin.shared import root

DOCUMENTATION = {
    "module": "ca_certificate",
    "short_description": "Trust a certificate authority",
    "description": "It refreshes the distribution's trust store, and checks the bundle afterwards.",
    "options": {
        "name": {"description": "What the files are named after.", "required": True},
        "content": {"description": "One or more PEM certificates.", "no_log": True, "required": True},
        "state": {"description": "Whether they are trusted.", "choices": ["present", "absent"], "default": "present"},
    },
}


def main() -> None:
    adapter.run(
        adapter.parse(AnsibleModule, DOCUMENTATION), ca_certificate.ensure, root.enter_for_secrets, catch_all=True
    )


if __name__ == "__main__":
    main()
