from ansible.module_utils.basic import AnsibleModule

from keel.ansible_runtime import adapter
from keel.builtin import script
from keel.builtin.shared import root
from keel.builtin.shared.report import Report

DOCUMENTATION = {
    "module": "script",
    "short_description": "Check, apply and check again",
    "description": "Each script is for the host's /bin/sh -e, unless its first line names an interpreter.",
    "options": {
        "check": {"description": "Exits with 0 if there is nothing to do. It runs in check mode too.", "no_log": True},
        "apply": {"description": "Makes the check pass.", "no_log": True},
        "revert": {"description": "Runs in place of the other two.", "no_log": True},
    },
}


def main() -> None:
    either = [("apply", "revert")]
    rules = {"required_together": [("check", "apply")], "required_one_of": either, "mutually_exclusive": either}
    module = adapter.parse(AnsibleModule, DOCUMENTATION, **rules)

    def run(report: Report, *, check: str, apply: str, revert: str) -> None:
        if module.params["revert"] is None:
            script.ensure(report, check, apply)
        else:
            script.revert(report, revert)

    adapter.run(module, run, root.enter, catch_all=True)


if __name__ == "__main__":
    main()
