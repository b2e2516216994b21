from ansible.module_utils.basic import AnsibleModule

from keel.ansible_runtime import adapter
from keel.builtin import sysctl
from keel.builtin.shared import root

DOCUMENTATION = {
    "module": "sysctl",
    "short_description": "Set sysctls, and persist them in a file of their own",
    "description": "No other key is written or reloaded.",
    "options": {
        "config": {"description": "The namespace/name that the files are named for.", "required": True},
        "settings": {"description": "Lines of key = value.", "no_log": True, "required": True},
        "state": {"description": "Whether the file exists.", "choices": ["present", "absent"], "default": "present"},
        "sensitive": {"description": "Whether a new file gets mode 0600.", "type": "bool", "default": False},
    },
}


def main() -> None:
    adapter.run(adapter.parse(AnsibleModule, DOCUMENTATION), sysctl.ensure, root.enter_for_kernel)


if __name__ == "__main__":
    main()
