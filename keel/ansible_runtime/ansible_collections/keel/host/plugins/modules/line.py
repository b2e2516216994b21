from ansible.module_utils.basic import AnsibleModule

from keel.ansible_runtime import adapter
from keel.builtin import line

DOCUMENTATION = {
    "module": "line",
    "short_description": "Keep one line in a file, atomically",
    "description": "The file's other bytes stay as they are.",
    "options": {
        "path": {"description": "An absolute path inside the host's root.", "required": True},
        "line": {"description": "The line.", "no_log": True, "required": True},
        "match": {"description": "A regular expression for the lines that it replaces.", "no_log": True},
        "before": {"description": "A regular expression for the line that it stays above.", "no_log": True},
        "validate": {"description": "A command that must accept the new file.", "no_log": True},
        "create": {"description": "Whether to make a missing file.", "type": "bool", "default": False},
        "mode": {"description": "Octal permissions. As a str, an unquoted 0644 would become 420.", "type": "raw"},
        "state": {"description": "Whether the file holds it.", "choices": ["present", "absent"], "default": "present"},
        "sensitive": {"description": "Whether a new file's default mode is 0600.", "type": "bool", "default": False},
    },
}


def main() -> None:
    adapter.run(adapter.parse(AnsibleModule, DOCUMENTATION), line.ensure)


if __name__ == "__main__":
    main()
