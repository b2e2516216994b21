"""Keep a marked block of lines in a file that others own."""

from ansible.module_utils.basic import AnsibleModule

from keel.builtin.shared import task
from keel.builtin.shared.edits import line_notes, lines

DOCUMENTATION = """
module: block
short_description: Keep a marked block of lines in a file, atomically
description: The file's other bytes stay as they are.
options:
  path: {description: An absolute path inside the host's root., type: str, required: true}
  content: {description: The block's text., type: str, required: true}
  marker: {description: What tells this block from others., type: str, required: true}
  before: {description: A regular expression for the line that it stays above., type: str}
  validate: {description: A command that must accept the new file., type: str}
  create: {description: Whether to make a missing file., type: bool, default: false}
  mode: {description: Octal permissions in a string., type: raw}
  state: {description: Whether the file holds it., type: str, choices: [present, absent], default: present}
  sensitive: {description: Whether a new file's default mode is 0600., type: bool, default: false}
"""


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "content": {"type": "str", "required": True, "no_log": True},
            "marker": {"type": "str", "required": True, "no_log": True},
            "before": {"type": "str", "no_log": True},
            **task.EDIT_ARGUMENTS,
        },
        supports_check_mode=True,
    )
    content, marker = task.exact(module, "content"), task.exact(module, "marker")
    before, present = task.exact_text(module, "before"), module.params["state"] == "present"
    task.run_edit(
        module,
        lambda old: lines.with_block(old, content, marker, path=module.params["path"], before=before, present=present),
        line_notes.BlockEdit(marker, before, content),
    )


if __name__ == "__main__":
    main()
