"""Keep a file that comes from a URL."""

import functools

from ansible.module_utils.basic import AnsibleModule

from keel.api.access import Access
from keel.builtin import download
from keel.builtin.download import routes
from keel.builtin.shared import files, task
from keel.errors import KeelError

DOCUMENTATION = """
module: download
short_description: Fetch a file and check its sha256
description: It makes no request while the file matches.
options:
  url: {description: An http or https URL., type: str, required: true}
  path: {description: Where the file goes on the host., type: str, required: true}
  sha256: {description: The checksum of what the URL gives., type: str, required: true}
  archive_member: {description: The one file to take from a tar or zip archive., type: str}
  mode: {description: Octal permissions in a string., type: raw}
  owner: {description: A name or number for the user., type: str}
  group: {description: A name or number for the group., type: str}
  sensitive: {description: Whether a new file defaults to 0600., type: bool, default: false}
  redirect: {description: "How to reach a mirror, as Keel gives it in keel_redirect.", type: str}
"""


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "url": {"type": "str", "required": True, "no_log": True},
            "archive_member": {"type": "str", "no_log": True},
            **{name: {"type": "str", "required": True} for name in ("path", "sha256")},
            **{name: {"type": "str"} for name in ("owner", "group")},
            "mode": {"type": "raw"},
            "redirect": {"type": "str", "no_log": True},
            "sensitive": {"type": "bool", "default": False},
        },
        supports_check_mode=True,
    )
    try:
        wanted = download.Request(
            url=task.exact_text(module, "url"),
            member=task.exact_text(module, "archive_member"),
            mode=files.parse_mode(module.params["mode"]),
            route=routes.Route(Access.decode(task.exact_text(module, "redirect"))),
            default_mode=task.default_mode(module),
            **{name: module.params[name] for name in ("path", "sha256", "owner", "group")},
        )
    except KeelError as error:
        module.fail_json(msg=error.message, keel_reason=error.reason)
    task.run(module, wanted.path, functools.partial(download.ensure, wanted))


if __name__ == "__main__":
    main()
