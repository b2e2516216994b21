from ansible.module_utils.basic import AnsibleModule

from keel.ansible_runtime import adapter
from keel.builtin import sysfs
from keel.builtin.shared import root

DOCUMENTATION = {
    "module": "sysfs",
    "short_description": "Set one value under /sys",
    "description": "It is written in place, and read back.",
    "options": {
        "path": {"description": "A file under /sys.", "required": True},
        "value": {"description": "One line of text.", "no_log": True, "required": True},
        "config": {"description": "The namespace/name of the config, to find conflicts with others."},
    },
}


def main() -> None:
    adapter.run(adapter.parse(AnsibleModule, DOCUMENTATION), sysfs.ensure, root.enter_for_kernel)


if __name__ == "__main__":
    main()
