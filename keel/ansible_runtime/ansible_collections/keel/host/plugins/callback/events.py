"""ansible-runner's events, with only what the engine reads of a result. Runner empties a result that is large."""

from collections.abc import Mapping
from typing import Any

from ansible.plugins.loader import callback_loader

from keel.engine import result

DOCUMENTATION = """
name: events
type: stdout
short_description: Send the engine a summary of each result
description: The engine turns this on. A role still gets the whole result from C(register).
extends_documentation_fragment: [default_callback, result_format_callback]
"""

_RunnerCallback: Any = callback_loader.get("awx_display", class_only=True)


class CallbackModule(_RunnerCallback):  # type: ignore[misc]
    CALLBACK_NAME = "keel.host.events"

    def capture_event_data(self, event: str, **data: Any) -> Any:
        if isinstance(data.get("res"), Mapping):
            data["res"] = result.summary(data["res"])
        return super().capture_event_data(event, **data)

    def _dump_results(self, *_: Any, **__: Any) -> str:
        """Nobody reads the terminal, and the agent would hold all that is printed to it."""
        return ""
