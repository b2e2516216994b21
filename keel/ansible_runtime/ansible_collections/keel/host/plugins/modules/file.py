from ansible.module_utils.basic import AnsibleModule

from keel.ansible_runtime import adapter
from keel.builtin import file

DOCUMENTATION = {
    "module": "file",
    "short_description": "Write exact text to a file, atomically",
    "description": "Nothing in the path or the content is expanded.",
    "options": {
        "path": {"description": "An absolute path inside the host's root.", "required": True},
        "content": {"description": "The file's text. Required unless the state is absent.", "no_log": True},
        "encoding": {"description": "How the content is encoded.", "choices": ["base64"]},
        "mode": {"description": "Octal permissions. As a str, an unquoted 0644 would become 420.", "type": "raw"},
        "owner": {"description": "A user's name or number."},
        "group": {"description": "A group's name or number."},
        "symlink": {"description": "What to do if the path is a link.", "choices": ["follow", "replace"]},
        "validate": {"description": "A command that must accept the new file.", "no_log": True},
        "state": {"description": "Whether the file exists.", "choices": ["present", "absent"], "default": "present"},
        "sensitive": {"description": "Whether a new file's default mode is 0600.", "type": "bool", "default": False},
    },
}


def main() -> None:
    module = adapter.parse(AnsibleModule, DOCUMENTATION, required_if=[("state", "present", ["content"])])
    adapter.run(module, file.ensure)


if __name__ == "__main__":
    main()
