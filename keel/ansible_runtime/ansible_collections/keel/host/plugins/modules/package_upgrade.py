from ansible.module_utils.basic import AnsibleModule

from keel.ansible_runtime import adapter
from keel.builtin import package_upgrade
from keel.builtin.shared import root

DOCUMENTATION = {
    "module": "package_upgrade",
    "short_description": "Upgrade a host's packages with apt, dnf or zypper, and ask for the reboot that they need",
    "description": "It removes nothing, and leaves held packages, Kubernetes' own and container runtimes alone.",
    "options": {
        "upgrade": {"description": "What to install.", "choices": ["security", "all", "none"], "default": "security"},
        "exclude": {"description": "Globs of names to leave alone.", "type": "list", "elements": "str", "default": []},
        "trial": {"description": "Whether a new kernel gets a trial boot.", "type": "bool", "default": False},
        "may_reboot": {"description": "Give it keel_may_reboot.", "type": "bool", "default": False},
        "prepares": {"description": "Give it keel_prepares.", "type": "bool", "default": False},
        "rebooted": {"description": "Whether keel_rebooted_for lists a signal.", "type": "bool", "default": False},
    },
}


def main() -> None:
    adapter.run(adapter.parse(AnsibleModule, DOCUMENTATION), package_upgrade.ensure, root.enter)


if __name__ == "__main__":
    main()
