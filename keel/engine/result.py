"""Turn a run's events into its result.

A result that may hide a change counts as one. ansible-core 2.19 does not tell an `until` that cannot be evaluated from
a `when` that fails, so there that is no change.
"""

import dataclasses
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from keel import resources, terminal
from keel.engine.request import EnsureResult, RebootRequest
from keel.host import diffs, output

_RESULT_EVENTS = re.compile(r"runner_(item_)?on_(ok|failed|skipped|unreachable)")
# An exception in the connection plugin reaches us only as text, so its reason travels in the text.
_MARKED_MESSAGE = re.compile(r"\[keel:(\w+)\] (.*)")
_UNCHECKED = re.compile(r"\[keel:Unchecked\] (.*)")
# Ansible drops what a module did when it reports one of these errors.
_RESULT_DROPPED = re.compile(r"Task failed: (Module failed: |Refusing to deserialize|An 'until' expression failed)")
_ORIGIN = re.compile(r"^Origin: (/.*?)\r?$", re.MULTILINE)
_REASON = re.compile(r"[A-Z][A-Za-z0-9]{0,63}")
_MAX_CAUSE = 350
_MAX_DETAIL = 16_000


@dataclass(frozen=True)
class RunFailure:
    reason: str
    message: str
    detail: str = ""
    origin: str = ""
    exit_status: int = 0


class ResultCollector:
    """Builds a run's result from its events. It keeps none of them, since they can hold params."""

    def __init__(self, *, pending_handlers_restart: bool = True) -> None:
        self._pending_handlers_restart = pending_handlers_restart  # Not if they only finish a reboot.
        self.task = ""
        self._changed = False
        self._result_dropped = False
        self._restart_votes: set[bool] = set()
        self._reached_the_role = False
        self._stats: Mapping[str, Any] | None = None
        self._failures: list[RunFailure] = []
        self._failed_item: Mapping[str, Any] | None = None
        self._warnings: dict[str, None] = {}
        self._unchecked: dict[str, None] = {}
        self._diffs: list[str] = []
        self._paths: dict[str, None] = {}
        self._packages: list[str] = []
        self._kept: list[str] = []
        self._undone: list[str] = []
        self._notices: list[str] = []
        self._verified: dict[str, str] = {}
        self._reboots: dict[str, RebootRequest] = {}
        self._output = ""

    def observe(self, event: Mapping[str, Any]) -> bool:
        """Take in one event. The answer tells ansible-runner not to store it."""
        kind, data = event.get("event", ""), event.get("event_data", {})
        if kind == "playbook_on_stats":
            self._stats = data
        elif kind in ("playbook_on_task_start", "playbook_on_handler_task_start"):
            self.task = data.get("task", "")
        elif kind in ("error", "verbose"):
            self._output = f"{self._output}{event.get('stdout', '')}\n"[-_MAX_DETAIL:]
            self._unchecked |= dict.fromkeys(map(_one_line, _UNCHECKED.findall(event.get("stdout", ""))))
        elif kind == "runner_on_file_diff":
            self._diffs += _diffs(data.get("diff"))
        elif _RESULT_EVENTS.fullmatch(kind):
            self._observe_result(kind, data, event.get("stdout", ""))
        elif kind == "runner_retry":  # Ansible reports only the last try's change.
            self._observe_change(data.get("res") or {})
        elif not kind:  # Its file was lost, so it may have been any result.
            self._observe_change({})
        return False

    def _observe_change(self, result: Mapping[str, Any]) -> None:
        """Count a change, also for a result that may hide one: it was emptied, is not JSON or did not come in time."""
        unread = not result or "timedout" in result or "module_stdout" in result
        if unread or result.get("changed"):
            self._changed = True
            self._restart_votes.add(result.get("keel_needs_restart") is not False)

    def _observe_result(self, kind: str, data: Mapping[str, Any], printed: str) -> None:
        result = data.get("res") or {}
        self._reached_the_role |= bool(data.get("role"))
        if result.get("changed") and data.get("task_action") == "ansible.builtin.debug" and not data.get("role"):
            self._observe_change({"changed": True, "keel_needs_restart": self._pending_handlers_restart})
        elif not kind.endswith("_skipped"):
            self._observe_change(result)
        if isinstance(verified := result.get("keel_verified"), dict):
            self._verified |= {path: str(digest) for path, digest in verified.items()}
        self._reboots |= {each.signal: each for each in _reboot_requests(result.get("keel_reboots"))}
        self._undone += map(str, result.get("keel_undone") or ())
        if isinstance(path := result.get("keel_changed_path"), str):
            self._paths[_one_line(path)] = None
        if isinstance(packages := result.get("keel_packages"), list):
            self._packages += map(_one_line, packages)
        self._kept += map(_one_line, result.get("keel_kept") or ())
        self._notices += map(_one_line, result.get("keel_notices") or ())
        self._warnings.update({_one_line(warning): None for warning in result.get("warnings") or ()})
        # A no_log task that changed something and then failed shows it in neither events nor stats.
        # If its failure is ignored, the stats do count it.
        if kind == "runner_on_failed" and "censored" in result and not data.get("ignore_errors"):
            self._observe_change({})
        if kind in ("runner_on_failed", "runner_on_unreachable") and not data.get("ignore_errors"):
            failure = _task_failure(data.get("task", ""), self._failed_item or result)
            self._failures.append(
                _with_origins(failure, data.get("task_path") or "", printed, data.get("playbook", "?"))
            )
            self._result_dropped |= bool(_RESULT_DROPPED.match(str((self._failed_item or result).get("msg"))))
        if kind == "runner_item_on_failed":  # The loop's own result says only that some item failed.
            self._failed_item = self._failed_item or result
        elif kind.startswith("runner_on_"):
            self._failed_item = None

    def result(self, exit_status: int | None, stop: RunFailure | None) -> EnsureResult:
        """Return the result of the run, which has ended. `stop` says why Keel ended the run, if it did."""
        failure = self._failure(exit_status, stop)
        if failure and self._result_dropped:  # A role that gets over it would otherwise restart its units on every run.
            self._observe_change({})
        result = EnsureResult(
            ok=True,
            changed=self._changed or bool(self._count("changed")),
            warnings=tuple(self._warnings),
            diff="".join(self._diffs),
            unchecked=tuple(self._unchecked),
            verified=self._verified,
            needs_restart=self._restart_votes != {False},
            paths=tuple(self._paths),
            packages=tuple(self._packages),
            kept=tuple(self._kept),
            undone=tuple(self._undone),
            notices=tuple(self._notices),
        )
        if failure:
            unfinished = self._stats is None and bool(stop or self.task or exit_status is None)
            interrupted = unfinished or failure.reason == "ModuleKilled"
            return dataclasses.replace(result, ok=False, interrupted=interrupted, **dataclasses.asdict(failure))
        return dataclasses.replace(result, reboots=tuple(self._reboots.values()))  # A failed run asks for none.

    def _count(self, name: str) -> int:
        return sum(map(int, ((self._stats or {}).get(name) or {}).values()))

    def _failure(self, exit_status: int | None, stop: RunFailure | None) -> RunFailure | None:
        if self._stats is None and stop:
            return stop
        if self._failures and (self._count("failures") or self._count("dark")):
            # The first that was not rescued is the cause. Handlers and `always` can fail in its wake.
            return self._failures[min(self._count("rescued"), len(self._failures) - 1)]
        if self._count("failures") or self._count("dark") or (exit_status != 0 and not stop):
            return self._ansible_failure(exit_status)
        if not (self._count("processed") and self._reached_the_role):
            return RunFailure("NothingRan", "Ansible ran none of the role's tasks. Check its tasks/main.yml.")
        return None

    def _ansible_failure(self, exit_status: int | None) -> RunFailure:
        if errors := re.findall(r"\[ERROR\]: (.+)", self._output):
            origins = re.findall(r"Origin: (\S+)", self._output)
            origin = f" ({origins[-1]})" if origins else ""
            message = f"Ansible cannot run the role: {_one_line(errors[-1])}{origin}"
            return RunFailure("RoleFailed", message, self._output, ["", *_ORIGIN.findall(self._output)][-1])
        how = "was killed" if exit_status is None else f"exited with status {exit_status}"
        return RunFailure(
            "EngineCrashed", f"Ansible {how}{self.during()}. Check the agent's log and memory limit.", self._output
        )

    def during(self) -> str:
        return f' during the task "{_one_line(self.task)}"' if self.task else ""


def _reboot_requests(reported: object) -> Iterator[RebootRequest]:
    for each in reported if isinstance(reported, list) else ():
        if isinstance(each, dict) and each.get("signal"):
            message = _one_line(each.get("message") or "The role asks for a reboot.", limit=500)
            yield RebootRequest(str(each["signal"]), message, bool(each.get("observed", True)), bool(each.get("trial")))


def _with_origins(failure: RunFailure, task: str, printed: str, playbook: str) -> RunFailure:
    """Add the task's file and line to the detail, and those of any other file that Ansible blames.

    Ansible's excerpts are left out, since they can show a variable's value. So are Keel's own files.
    """
    file = task.rpartition(":")[0]
    origins = dict.fromkeys(
        [task, *(each for each in _ORIGIN.findall(printed) if not f"{each}:".startswith(f"{file}:"))]
    )
    keels_own = (f"{resources.ROLES}/", f"{resources.PLAYBOOKS}/", f"{playbook}:")
    users = [each for each in origins if each and not any(part in each for part in keels_own)]
    detail = "\n".join(filter(None, (failure.detail.rstrip("\n"), *(f"Origin: {each}" for each in users))))
    return dataclasses.replace(failure, detail=detail, origin=users[0]) if users else failure


def _task_failure(task: str, result: Mapping[str, Any]) -> RunFailure:
    items = result.get("results")
    for item in items if isinstance(items, list) else ():
        if isinstance(item, dict) and item.get("unreachable"):
            return _task_failure(task, item)
    for inner in (result.get("failed_modules") or {}).values():  # Fact gathering wraps its modules' results.
        return _task_failure(task, inner)
    message = str(result.get("msg") or "")
    if _REASON.fullmatch(reason := str(result.get("keel_reason", ""))):
        return RunFailure(reason, _one_line(message, limit=500), str(result.get("stdout") or "") or message)
    if marked := _MARKED_MESSAGE.search(message):
        return RunFailure(marked[1], f'Task "{_one_line(task)}" failed: {_one_line(marked[2])}', marked[2])
    parts = [f"{key}: {result[key]}" for key in ("msg", "rc", "stdout", "stderr", "module_stderr") if result.get(key)]
    message, status = f'Task "{_one_line(task)}" failed: {_one_line(_cause(result))}', result.get("rc")
    is_a_status = isinstance(status, int) and abs(status) < 256 and "module_stdout" not in result
    return RunFailure("RoleFailed", message, "\n".join(parts), exit_status=int(status or 0) if is_a_status else 0)


def _cause(result: Mapping[str, Any]) -> str:
    if "censored" in result:
        return "no_log hides the cause. Remove it from the task to see more."
    printed = str(result.get("stderr") or result.get("module_stderr") or result.get("stdout") or "").strip()
    last_line = output.abridged(printed.rpartition("\n")[2], _MAX_CAUSE - 50)
    message = str(result.get("msg") or "").removeprefix("Task failed: ")
    if result.get("rc") and (last_line or not message or "non-zero return code" in message):
        return f"exit status {result['rc']}" + (f": {last_line}" if last_line else "")
    if message and isinstance(path := result.get("path"), str) and path not in message:
        return f"{path}: {message}"
    if not result:
        return "its result was too large to read. Have the task return less."
    return message or last_line or "its failed_when condition holds"


def _one_line(text: object, limit: int = _MAX_CAUSE) -> str:
    line = terminal.printable(" ".join(str(text).split())).encode(errors="backslashreplace").decode()
    return line if len(line) <= limit else f"{line[: limit - 3]}..."


def _diffs(reported: object) -> list[str]:
    """Return unified diffs. A module reports a finished diff, two texts or two mappings; alone or in a list."""
    if isinstance(reported, list):
        return [text for each in reported for text in _diffs(each)]
    if not isinstance(reported, dict):
        return []
    if prepared := reported.get("prepared"):
        return [terminal.printable(str(prepared)).removesuffix("\n") + "\n"]
    name = str(reported.get("before_header") or reported.get("after_header") or "state")
    if reported.keys() & {"src_binary", "dst_binary", "src_larger", "dst_larger"}:
        return [diffs.unified(name, b"", b"", notes=("Content differs, and is binary or too large to show",))]
    return [diffs.unified(name, _as_bytes(reported.get("before")), _as_bytes(reported.get("after")))]


def _as_bytes(side: object) -> bytes:
    text = side if isinstance(side, str) else "" if side is None else json.dumps(side, indent=2, sort_keys=True) + "\n"
    return text.encode(errors="surrogatepass")
