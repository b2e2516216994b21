from ansible.module_utils.basic import AnsibleModule

from keel.ansible_runtime import adapter
from keel.builtin import kernel_module
from keel.builtin.shared import root

DOCUMENTATION = {
    "module": "kernel_module",
    "short_description": "Load, unload or block a kernel module, and persist that",
    "description": "A loaded module is never reloaded.",
    "options": {
        "config": {"description": "The namespace/name that the files are named for.", "required": True},
        "module": {"description": "The modules' names.", "type": "list", "elements": "str", "required": True},
        "options": {"description": "Words of the form name=value.", "no_log": True},
        "state": {
            "description": "What becomes of it.",
            "choices": ["present", "absent", "blocked"],
            "default": "present",
        },
        "sensitive": {"description": "Whether a new file gets mode 0600.", "type": "bool", "default": False},
    },
}


def main() -> None:
    adapter.run(adapter.parse(AnsibleModule, DOCUMENTATION), kernel_module.ensure, root.enter_for_kernel)


if __name__ == "__main__":
    main()
