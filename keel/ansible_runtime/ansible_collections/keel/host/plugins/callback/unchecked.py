"""Names the tasks that check mode left out. ansible-runner's events do not tell them from those that `when` skips."""

import re
from collections.abc import Mapping
from typing import Any

from ansible import context
from ansible.plugins.callback import CallbackBase

DOCUMENTATION = """
name: unchecked
type: aggregate
short_description: Name the tasks that check mode cannot judge
description: The engine turns this on, and reads its lines from the output.
"""

_NOTHING_TO_DO = re.compile(r"matching (creates|removes) option")


class CallbackModule(CallbackBase):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "keel.host.unchecked"
    CALLBACK_NEEDS_ENABLED = True

    def v2_runner_on_skipped(self, result: Any) -> None:
        if "results" not in result.result:  # A loop's items have come one by one.
            self.v2_runner_item_on_skipped(result)

    def v2_runner_item_on_skipped(self, result: Any) -> None:
        if context.CLIARGS.get("check") and not _would_be_skipped_anyway(result.result):
            name = " ".join(str(result.task.name or result.task.action).split())
            self._display.display(f"[keel:Unchecked] {name}")


def _would_be_skipped_anyway(result: Mapping[str, Any]) -> bool:
    """Tell whether a real run would skip the task too. One that no_log hides counts as left out."""
    if "false_condition" in result:
        return "ansible_check_mode" not in str(result["false_condition"])
    return "skip_reason" in result or "skipped_reason" in result or bool(_NOTHING_TO_DO.search(str(result.get("msg"))))
