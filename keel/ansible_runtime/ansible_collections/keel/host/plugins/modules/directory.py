from ansible.module_utils.basic import AnsibleModule

from keel.ansible_runtime import adapter
from keel.builtin import directory

DOCUMENTATION = {
    "module": "directory",
    "short_description": "Keep a directory's mode and owner",
    "description": "What is in it is never touched.",
    "options": {
        "path": {"description": "An absolute path inside the host's root.", "required": True},
        "mode": {"description": "Octal permissions, with any setgid or sticky bit.", "type": "raw"},
        "owner": {"description": "A user's name or number."},
        "group": {"description": "A group's name or number."},
        "state": {"description": "Whether it exists.", "choices": ["present", "absent"], "default": "present"},
    },
}


def main() -> None:
    adapter.run(adapter.parse(AnsibleModule, DOCUMENTATION), directory.ensure)


if __name__ == "__main__":
    main()
