from ansible.module_utils.basic import AnsibleModule

from keel.ansible_runtime import adapter
from keel.builtin import symlink

DOCUMENTATION = {
    "module": "symlink",
    "short_description": "Keep a symbolic link, atomically",
    "description": "It replaces or removes nothing but a link.",
    "options": {
        "path": {"description": "The link's absolute path inside the host's root.", "required": True},
        "target": {"description": "What it leads to. Required unless the state is absent.", "no_log": True},
        "state": {"description": "Whether the link exists.", "choices": ["present", "absent"], "default": "present"},
    },
}


def main() -> None:
    module = adapter.parse(AnsibleModule, DOCUMENTATION, required_if=[("state", "present", ["target"])])
    adapter.run(module, symlink.ensure)


if __name__ == "__main__":
    main()
