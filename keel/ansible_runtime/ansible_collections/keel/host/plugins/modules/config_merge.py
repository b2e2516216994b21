"""Keep some values in a YAML, JSON or TOML file that others own."""

from ansible.module_utils.basic import AnsibleModule

from keel.builtin.config_merge import choices, keys, merge
from keel.builtin.shared import task
from keel.errors import KeelError

DOCUMENTATION = """
module: config_merge
short_description: Merge a fragment into a YAML, JSON or TOML file, atomically
description: Maps merge and lists replace. The file's other bytes stay as they are.
options:
  path: {description: An absolute path inside the host's root., type: str, required: true}
  content: {description: The fragment., type: str, required: true}
  format: {description: By default the path's extension., type: str, choices: [yaml, json, toml]}
  choose_by: {description: A key of the file whose value picks one of several fragments., type: str}
  validate: {description: A command that must accept the merged file., type: str}
  create: {description: Whether a missing file counts as empty., type: bool, default: false}
  mode: {description: Octal permissions in a string., type: raw}
  state: {description: Whether the file holds the keys., type: str, choices: [present, absent], default: present}
  sensitive: {description: Whether a new file's default mode is 0600., type: bool, default: false}
"""


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "content": {"type": "str", "required": True, "no_log": True},
            "format": {"type": "str", "choices": list(merge.FORMATS)},
            "choose_by": {"type": "str"},
            **task.EDIT_ARGUMENTS,
        },
        supports_check_mode=True,
    )
    params, fragment = module.params, task.exact(module, "content")
    options = {"format_name": params["format"], "absent": params["state"] == "absent"}
    try:
        wanted = (
            choices.parse(params["path"], fragment, params["choose_by"], **options)
            if params["choose_by"]
            else merge.Merge(params["path"], fragment, **options)
        )
    except KeelError as error:
        module.fail_json(msg=error.message, keel_reason=error.reason)
    task.run_edit(module, wanted.apply, wanted if isinstance(wanted, choices.Choices) else keys.KeysEdit(wanted))


if __name__ == "__main__":
    main()
