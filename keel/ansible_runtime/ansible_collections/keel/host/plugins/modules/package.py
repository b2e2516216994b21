"""Keep packages installed or absent, with the host's own package manager."""

from ansible.module_utils.basic import AnsibleModule

from keel.builtin.package import converge, manager, model

DOCUMENTATION = """
module: package
short_description: Install, pin, hold or remove packages with apt, dnf, yum, zypper, apk or pacman
description:
  - It needs no Python bindings on the host, and never removes a package that it was not asked to.
  - A named package that came as a dependency is marked as wanted. That is no change; the result's marked lists it.
options:
  packages:
    description: Exact names. The list may be empty.
    type: list
    elements: dict
    default: []
    suboptions:
      name: {description: A name with no pattern., type: str, required: true}
      version: {description: A version. The epoch and the release are optional., type: str}
  state: {description: Only latest upgrades., type: str, choices: [present, absent, latest], default: present}
  hold: {description: Set or release a hold. Without it a held package is not changed., type: bool}
  refresh: {description: Update the lists first. That alone is no change., type: bool, default: false}
  cache_valid_time: {description: Refresh only lists that are this many seconds old., type: int, default: 0}
  purge: {description: Remove configuration files too., type: bool, default: false}
  install_recommends: {description: Override the host's setting for weak dependencies., type: bool}
  allow_downgrade: {description: Go back to an older version if one is given., type: bool, default: true}
  manager: {description: Fail if the host has another package manager., type: str}
"""


def main() -> None:
    package = {"name": {"type": "str", "required": True}, "version": {"type": "str"}}
    module = AnsibleModule(
        argument_spec={
            "packages": {"type": "list", "elements": "dict", "default": [], "options": package},
            "state": {"type": "str", "choices": ["present", "absent", "latest"], "default": "present"},
            "hold": {"type": "bool"},
            "refresh": {"type": "bool", "default": False},
            "cache_valid_time": {"type": "int", "default": 0},
            "purge": {"type": "bool", "default": False},
            "install_recommends": {"type": "bool"},
            "allow_downgrade": {"type": "bool", "default": True},
            "manager": {"type": "str"},
        },
        supports_check_mode=True,
    )
    packages = tuple(model.Wanted(each["name"], each["version"] or None) for each in module.params["packages"])
    outcome = converge.ensure(model.Request(**module.params | {"packages": packages}, check=module.check_mode))
    for warning in outcome.warnings:
        module.warn(warning)
    lines = [*(f"-{line}\n" for line in outcome.before), *(f"+{line}\n" for line in outcome.after)]
    lines += [f"mark {name} as wanted\n" for name in outcome.marked]
    # As in the stock apt module, a mark alone is no change, so that it notifies no handler.
    result: dict[str, object] = {
        "changed": outcome.changed,
        "marked": outcome.marked,
        "cache_updated": outcome.refreshed,
    }
    result["diff"] = {"prepared": "".join(lines)}
    if lines:
        result["keel_needs_restart"] = outcome.needs_restart
    if isinstance(outcome.error, manager.CommandError):
        result["stdout"] = outcome.error.output
    if outcome.error:
        module.fail_json(msg=outcome.error.message, keel_reason=outcome.error.reason, **result)
    module.exit_json(**result)


if __name__ == "__main__":
    main()
