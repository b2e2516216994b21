from ansible.module_utils.basic import AnsibleModule

from keel.ansible_runtime import adapter
from keel.builtin import user
from keel.builtin.shared import root

DOCUMENTATION = {
    "module": "user",
    "short_description": "Keep an account, its groups and its SSH keys",
    "description": "It uses the host's useradd, usermod and userdel, and writes the keys as the user.",
    "options": {
        "config": {"description": "The namespace/name that marks its block of keys.", "required": True},
        "name": {"description": "The account's name.", "required": True},
        "uid": {"description": "The UID of a new account.", "type": "int"},
        "system": {"description": "Whether a new account is a service's.", "type": "bool", "default": False},
        "groups": {"description": "Groups to add it to.", "type": "list", "elements": "str"},
        "shell": {"description": "Its login shell."},
        "home": {"description": "Its home directory."},
        "authorized_keys": {"description": "Public keys, one a line.", "no_log": True},
        "exclusive": {"description": "Whether all other keys are removed.", "type": "bool", "default": False},
        "state": {"description": "Whether it exists.", "choices": ["present", "absent"], "default": "present"},
    },
}


def main() -> None:
    adapter.run(adapter.parse(AnsibleModule, DOCUMENTATION), user.ensure, root.enter, catch_all=True)


if __name__ == "__main__":
    main()
