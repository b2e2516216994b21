from ansible.module_utils.basic import AnsibleModule

from keel.ansible_runtime import adapter
from keel.builtin import config_merge

DOCUMENTATION = {
    "module": "config_merge",
    "short_description": "Merge a fragment into a YAML, JSON or TOML file, atomically",
    "description": "Maps merge and lists replace. The file's other bytes stay as they are.",
    "options": {
        "path": {"description": "An absolute path inside the host's root.", "required": True},
        "content": {"description": "The fragment.", "no_log": True, "required": True},
        "format": {"description": "By default the path's extension.", "choices": ["yaml", "json", "toml"]},
        "choose_by": {"description": "A key of the file whose value picks one of several fragments."},
        "validate": {"description": "A command that must accept the new file.", "no_log": True},
        "create": {"description": "Whether to make a missing file.", "type": "bool", "default": False},
        "mode": {"description": "Octal permissions. As a str, an unquoted 0644 would become 420.", "type": "raw"},
        "state": {"description": "Whether the file holds it.", "choices": ["present", "absent"], "default": "present"},
        "sensitive": {"description": "Whether a new file's default mode is 0600.", "type": "bool", "default": False},
    },
}


def main() -> None:
    adapter.run(adapter.parse(AnsibleModule, DOCUMENTATION), config_merge.ensure)


if __name__ == "__main__":
    main()
