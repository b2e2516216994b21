from ansible.module_utils.basic import AnsibleModule

from keel.ansible_runtime import adapter
from keel.builtin import download

DOCUMENTATION = {
    "module": "download",
    "short_description": "Fetch a file and check its checksum",
    "description": "It makes no request while the file matches.",
    "options": {
        "url": {"description": "An http or https URL.", "no_log": True, "required": True},
        "path": {"description": "An absolute path inside the host's root.", "required": True},
        "sha256": {"description": "The checksum of what the URL gives."},
        "sha512": {"description": "The same, in place of sha256 or beside it."},
        "archive_member": {"description": "The one file to take from a tar or zip archive.", "no_log": True},
        "mode": {"description": "Octal permissions. As a str, an unquoted 0644 would become 420.", "type": "raw"},
        "owner": {"description": "A user's name or number."},
        "group": {"description": "A group's name or number."},
        "sensitive": {"description": "Whether a new file's default mode is 0600.", "type": "bool", "default": False},
        "redirect": {"description": "How to reach a mirror, as Keel gives it in keel_redirect.", "no_log": True},
    },
}


def main() -> None:
    adapter.run(adapter.parse(AnsibleModule, DOCUMENTATION), download.ensure)


if __name__ == "__main__":
    main()
