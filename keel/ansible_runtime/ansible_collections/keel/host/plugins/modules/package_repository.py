from ansible.module_utils.basic import AnsibleModule

from keel.ansible_runtime import adapter
from keel.builtin import package_repository
from keel.builtin.shared import root

DOCUMENTATION = {
    "module": "package_repository",
    "short_description": "Add a repository to apt, dnf, yum, zypper, apk or pacman",
    "description": "A change that cannot be refreshed is taken back. Signature checks are never switched off.",
    "options": {
        "name": {"description": "What the files are named after.", "required": True},
        "url": {"description": "The base URL.", "no_log": True, "required": True},
        "key": {"description": "The armored public key.", "no_log": True},
        "suite": {"description": "The suite for apt.", "default": ""},
        "components": {"description": "The components for apt.", "type": "list", "elements": "str", "default": []},
        "state": {"description": "Whether the host uses it.", "choices": ["present", "absent"], "default": "present"},
        "sensitive": {"description": "Whether only root may read the URL.", "type": "bool", "default": False},
        "redirect": {"description": "How to reach a mirror, as Keel gives it in keel_redirect.", "no_log": True},
    },
}


def main() -> None:
    module = adapter.parse(AnsibleModule, DOCUMENTATION)
    adapter.run(module, package_repository.ensure, root.enter_for_secrets, catch_all=True)


if __name__ == "__main__":
    main()
