"""The type config_merge: merge a fragment into a YAML, JSON or TOML file by splicing its text."""

from typing import Any

from keel.builtin.config_merge import choices, keys
from keel.builtin.shared import edits, params
from keel.builtin.shared.report import Report


def ensure(report: Report, *, content: str, format: str | None, choose_by: str | None, **options: Any) -> None:
    path, fragment, absent = options["path"], params.as_bytes(content), options["state"] == "absent"
    if choose_by:
        edit: edits.Edit = choices.Choices(path, fragment, choose_by, format_name=format, absent=absent)
    else:
        edit = keys.KeysEdit(path, fragment, format_name=format, absent=absent)
    edits.ensure(report, edit, **options)


revert = keys.revert
