"""ansible-runner's events, with only what the engine reads of a result. Runner empties a result that is large."""

from collections.abc import Mapping
from typing import Any

from ansible.plugins.loader import callback_loader

from keel.ansible_runtime import controller_files
from keel.host import output

DOCUMENTATION = """
name: events
type: stdout
short_description: Send the engine a summary of each result
description: The engine turns this on. A role still gets the whole result from C(register).
extends_documentation_fragment: [default_callback, result_format_callback]
"""

_MOST_TEXT = 16_000
_STREAMS = ("stdout", "stderr", "module_stdout", "module_stderr")
_OTHER_KEYS = ("rc", "path", "warnings", "censored", "failed", "unreachable", "timedout", "_ansible_no_log")
_RunnerCallback: Any = callback_loader.get("awx_display", class_only=True)

controller_files.install_in_lookups()  # A task's lookups run before its connection is loaded.


class CallbackModule(_RunnerCallback):  # type: ignore[misc]
    CALLBACK_NAME = "keel.host.events"

    def capture_event_data(self, event: str, **data: Any) -> Any:
        if isinstance(data.get("res"), Mapping):
            data["res"] = _summary(data["res"])
        return super().capture_event_data(event, **data)

    # The engine reads none of these three events.
    def v2_playbook_on_start(self, playbook: Any) -> None:
        self.set_playbook(playbook)

    def v2_playbook_on_play_start(self, play: Any) -> None:
        self._play = play

    def v2_runner_on_start(self, host: Any, task: Any) -> None:
        pass

    def v2_on_file_diff(self, result: Any) -> None:
        if result.is_changed():  # As ansible-playbook shows them.
            super().v2_on_file_diff(result)

    def _dump_results(self, *_: Any, **__: Any) -> str:
        """Print nothing. Nobody reads the terminal, and the agent would hold all that is printed to it."""
        return ""


def _summary(result: Mapping[str, Any]) -> dict[str, Any]:
    """Return what the engine reads of a task's result. It is never empty."""
    kept = {key: value for key, value in result.items() if key in _OTHER_KEYS or str(key).startswith("keel_")}
    kept |= {key: output.tail(str(result[key] or ""), _MOST_TEXT) for key in _STREAMS if key in result}
    if result.get("msg"):
        kept["msg"] = output.abridged(str(result["msg"]), _MOST_TEXT)
    if isinstance(items := result.get("results"), list):
        unreachable = [each for each in items if isinstance(each, Mapping) and each.get("unreachable")]
        kept["results"] = list(map(_summary, unreachable[:1]))
    if isinstance(modules := result.get("failed_modules"), Mapping):
        kept["failed_modules"] = {name: _summary(each) for name, each in modules.items()}
    if result.get("changed") and (path := _changed_path(result)):
        kept["keel_changed_path"] = path
    return kept | {"changed": bool(result.get("changed"))}


def _changed_path(result: Mapping[str, Any]) -> str:
    """Return the path that a stock module says it has worked on. Those that edit a file name it only in the diff."""
    diffs = result["diff"] if isinstance(result.get("diff"), list) else []
    headers = [each.get("before_header") for each in diffs if isinstance(each, Mapping)]
    named = (each for each in (result.get("dest"), result.get("path"), *headers) if isinstance(each, str))
    return next((each.removesuffix(" (content)") for each in named if each.startswith("/")), "")
