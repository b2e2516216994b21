from ansible.module_utils.basic import AnsibleModule

from keel.ansible_runtime import adapter, package_result
from keel.builtin import package
from keel.builtin.package import model

DOCUMENTATION = {
    "module": "package",
    "short_description": "Install, pin, hold or remove packages with apt, dnf, yum, zypper, apk or pacman",
    "description": [
        "It needs no Python bindings on the host, and never removes a package that it was not told to.",
        "A named package that came as a dependency is marked as wanted. That is no change; marked lists it.",
    ],
    "options": {
        "packages": {
            "description": "Exact names. The list may be empty.",
            "type": "list",
            "elements": "dict",
            "default": [],
            "suboptions": {
                "name": {"description": "A name with no pattern.", "required": True},
                "version": {"description": "A version. The epoch and the release are optional."},
            },
        },
        "state": {
            "description": "Only latest upgrades.",
            "choices": ["present", "absent", "latest"],
            "default": "present",
        },
        "hold": {"description": "Set or release a hold. Without it a held package is not changed.", "type": "bool"},
        "refresh": {"description": "Update the lists first, which is no change.", "type": "bool", "default": False},
        "cache_valid_time": {"description": "Refresh only lists this many seconds old.", "type": "int", "default": 0},
        "purge": {"description": "Remove configuration files too.", "type": "bool", "default": False},
        "install_recommends": {"description": "Override the host's setting for weak dependencies.", "type": "bool"},
        "allow_downgrade": {"description": "Go back to a given older version.", "type": "bool", "default": True},
        "manager": {"description": "Fail if the host has another package manager."},
        "prepare_rollback": {"description": "Only fetch what a rollback would need.", "type": "bool", "default": False},
    },
}


def main() -> None:
    module = adapter.parse(AnsibleModule, DOCUMENTATION)
    packages = tuple(model.Wanted(each["name"], each["version"] or None) for each in module.params["packages"])
    outcome = package.ensure(model.PackageRequest(**module.params | {"packages": packages}, check=module.check_mode))
    package_result.end(module, outcome)


if __name__ == "__main__":
    main()
