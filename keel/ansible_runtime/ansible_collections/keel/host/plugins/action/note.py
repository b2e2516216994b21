"""Keeps a role's note for its tasks/revert.yml, which finds it in keel_notes."""

import json
from typing import Any

from ansible.errors import AnsibleActionFail
from ansible.plugins.action import ActionBase

from keel.errors import KeelError
from keel.state import revert_notes


class ActionModule(ActionBase):  # type: ignore[misc]
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        arguments = self._task.args
        if arguments.keys() != {"name", "value"} or not isinstance(arguments["name"], str):
            raise AnsibleActionFail("keel.host.note takes a name, which is a string, and a value. Give just those.")
        noted = revert_notes.NotesFile()
        noted.attach(str((task_vars or {}).get("keel_notes_file", "")))
        subject = revert_notes.own_subject(noted.data.type, arguments["name"])
        try:
            noted.want(subject)
            noted.keep(subject, json.loads(json.dumps(arguments["value"], default=str)))
        except KeelError as error:
            return {"failed": True, "msg": error.message, "keel_reason": error.reason}
        return {"changed": False}
