from ansible.module_utils.basic import AnsibleModule

from keel.ansible_runtime import adapter
from keel.builtin import block

DOCUMENTATION = {
    "module": "block",
    "short_description": "Keep a marked block of lines in a file, atomically",
    "description": "The file's other bytes stay as they are.",
    "options": {
        "path": {"description": "An absolute path inside the host's root.", "required": True},
        "content": {"description": "The block's text.", "no_log": True, "required": True},
        "marker": {"description": "What tells this block from others.", "no_log": True, "required": True},
        "before": {"description": "A regular expression for the line that it stays above.", "no_log": True},
        "validate": {"description": "A command that must accept the new file.", "no_log": True},
        "create": {"description": "Whether to make a missing file.", "type": "bool", "default": False},
        "mode": {"description": "Octal permissions. As a str, an unquoted 0644 would become 420.", "type": "raw"},
        "state": {"description": "Whether the file holds it.", "choices": ["present", "absent"], "default": "present"},
        "sensitive": {"description": "Whether a new file's default mode is 0600.", "type": "bool", "default": False},
    },
}


def main() -> None:
    adapter.run(adapter.parse(AnsibleModule, DOCUMENTATION), block.ensure)


if __name__ == "__main__":
    main()
