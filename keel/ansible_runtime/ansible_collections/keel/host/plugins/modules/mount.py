from ansible.module_utils.basic import AnsibleModule

from keel.ansible_runtime import adapter
from keel.builtin import mount
from keel.builtin.shared import root

DOCUMENTATION = {
    "module": "mount",
    "short_description": "Keep a file system mounted, through a systemd mount unit",
    "description": "It never formats a disk.",
    "options": {
        "path": {"description": "The directory to mount on.", "required": True},
        "what": {"description": "The source. Required unless the state is absent.", "default": ""},
        "fstype": {"description": "The file system's type.", "default": ""},
        "options": {"description": "Options, separated by commas.", "no_log": True},
        "state": {"description": "Whether it is mounted.", "choices": ["present", "absent"], "default": "present"},
        "sensitive": {"description": "Whether a new unit file gets mode 0600.", "type": "bool", "default": False},
    },
}


def main() -> None:
    adapter.run(adapter.parse(AnsibleModule, DOCUMENTATION), mount.ensure, root.enter, catch_all=True)


if __name__ == "__main__":
    main()
