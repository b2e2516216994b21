"""Keep one file's content, mode and owner, or keep it away."""

import base64
import binascii
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from keel.builtin.shared import accounts, files, task
from keel.errors import KeelError

DOCUMENTATION = """
module: file
short_description: Write exact text to a file, atomically
description: Nothing in the path or the content is expanded.
options:
  path: {description: An absolute path inside the host's root., type: str, required: true}
  content: {description: The file's text. Required unless the state is absent., type: str}
  encoding: {description: How the content is encoded., type: str, choices: [base64]}
  mode: {description: Octal permissions in a string., type: raw}
  owner: {description: A user's name or number., type: str}
  group: {description: A group's name or number., type: str}
  symlink: {description: What to do if the path is a link., type: str, choices: [follow, replace]}
  validate: {description: A command that must accept the new file., type: str}
  state: {description: Whether the file exists., type: str, choices: [present, absent], default: present}
  sensitive: {description: Whether the default mode is 0600., type: bool, default: false}
"""


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "path": {"type": "str", "required": True},  # The type `path` would expand $VAR and ~.
            "content": {"type": "str", "no_log": True},
            "encoding": {"type": "str", "choices": ["base64"]},
            "mode": {"type": "raw"},  # The type `str` would turn an unquoted 0644 into "420".
            "owner": {"type": "str"},
            "group": {"type": "str"},
            "symlink": {"type": "str", "choices": ["follow", "replace"]},
            "validate": {"type": "str", "no_log": True},
            "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
            "sensitive": {"type": "bool", "default": False},
        },
        required_if=[("state", "present", ["content"])],
        supports_check_mode=True,
    )
    params = module.params

    def converge(host: Path, /, *, check: bool, diff: bool) -> files.Outcome:
        return files.ensure(
            host,
            params["path"],
            decode(task.exact(module, "content"), params["encoding"]) if params["state"] == "present" else None,
            mode=files.parse_mode(params["mode"]),
            symlink=params["symlink"],
            check=check,
            diff=diff,
            owner=params["owner"],
            group=params["group"],
            validate=task.exact_text(module, "validate"),
            default_mode=task.default_mode(module),
        )

    tables = [table for name, table in (("owner", "passwd"), ("group", "group")) if params[name]]
    task.run(module, params["path"], converge, reads=[path for table in tables for path in accounts.sources(table)])


def decode(content: bytes, encoding: str | None) -> bytes:
    if encoding is None:
        return content
    try:
        return base64.b64decode(b"".join(content.split()), validate=True)
    except binascii.Error:
        message = "content is not base64. Encode it with the base64 command, or remove encoding."
        raise KeelError(reason="InvalidParam", message=message) from None


if __name__ == "__main__":
    main()
