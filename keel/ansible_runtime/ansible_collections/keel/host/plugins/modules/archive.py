from ansible.module_utils.basic import AnsibleModule

from keel.ansible_runtime import adapter
from keel.builtin import archive

DOCUMENTATION = {
    "module": "archive",
    "short_description": "Fetch an archive, and unpack it whole or not at all",
    "description": "It makes no request while the files match.",
    "options": {
        "url": {"description": "An http or https URL.", "no_log": True, "required": True},
        "path": {"description": "A directory's absolute path inside the host's root.", "required": True},
        "sha256": {"description": "The archive's checksum."},
        "sha512": {"description": "The same, in place of sha256 or beside it."},
        "strip_components": {"description": "How many leading names to drop.", "type": "int", "default": 0},
        "owner": {"description": "A user's name or number."},
        "group": {"description": "A group's name or number."},
        "config": {"description": "A name that stays from version to version.", "required": True},
        "redirect": {"description": "How to reach a mirror, as Keel gives it in keel_redirect.", "no_log": True},
    },
}


def main() -> None:
    adapter.run(adapter.parse(AnsibleModule, DOCUMENTATION), archive.ensure)


if __name__ == "__main__":
    main()
