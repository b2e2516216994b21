from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from keel.ansible_runtime import adapter
from keel.builtin import kernel_arguments
from keel.builtin.shared import root
from keel.host import enter

DOCUMENTATION = {
    "module": "kernel_arguments",
    "short_description": "Keep arguments on the kernel's command line, or off it",
    "description": "It asks Keel for the reboot. With no arguments it takes back what the config has set.",
    "options": {
        "config": {"description": "The namespace/name that the file is named for.", "required": True},
        "present": {"description": "Arguments, in order.", "type": "list", "elements": "str", "default": []},
        "absent": {"description": "Arguments, or bare names.", "type": "list", "elements": "str", "default": []},
        "trial": {"description": "Whether the next boot is a trial.", "type": "bool", "default": True},
        "may_reboot": {"description": "The value of keel_may_reboot.", "type": "bool", "default": False},
    },
}


def _enter() -> Path:
    return root.enter(unless=lambda host: not enter.is_live(host))  # A root that is not booted runs no program.


def main() -> None:
    adapter.run(adapter.parse(AnsibleModule, DOCUMENTATION), kernel_arguments.ensure, _enter)


if __name__ == "__main__":
    main()
