"""How a unit's last invocation ended, and what it wrote to systemd's journal."""

import contextlib
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from keel.errors import KeelError
from keel.host import command, direct, systemctl

_MOST_ENTRIES = 200
_SECONDS = 5  # A rollback waits for this.
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_ENDINGS = {"1": "exited", "2": "killed", "3": "dumped"}  # ExecMainCode is waitid's si_code.

Entry = Mapping[str, Any]


@dataclass(frozen=True)
class UnitLog:
    result: str
    """systemd's word for a failure, or empty."""
    ending: str
    """The exit status or signal, or empty. Like the result, it can hold no Secret."""
    lines: tuple[str, ...]
    """The unit's own, without systemd's, the oldest first."""


def read(root: Path, unit: str, since: float, cancelled: Callable[[], bool]) -> UnitLog:
    """Return what can be found out. `since` is on the monotonic clock.

    Raises:
        KeelError: systemd does not answer. A journal that does not is taken to be empty.
    """

    def run(*argv: str) -> direct.Result:
        done = command.run(root, argv, timeout=_SECONDS, environment=systemctl.ENVIRONMENT, cancelled=cancelled)
        return direct.Result(done.returncode, done.stdout, done.stderr)

    shown = systemctl.show(unit, lambda *arguments: run(*systemctl.COMMAND, *arguments))
    printed = ""
    with contextlib.suppress(KeelError):
        run("journalctl", "--sync")  # The last words may still be on their way.
    with contextlib.suppress(KeelError):
        which = f"--unit={shown.get('Id') or unit}", "--boot", f"--lines={_MOST_ENTRIES}"
        printed = run("journalctl", "--no-pager", "--quiet", "--all", "--output=json", *which).stdout
    return parse(shown, printed, since)


def parse(shown: Mapping[str, str], printed: str, since: float) -> UnitLog:
    """Return the log that `systemctl show` and `journalctl --output=json` tell of."""
    entries = [each for each in _entries(printed) if int(_field(each, "__MONOTONIC_TIMESTAMP") or 0) >= since * 1e6]
    entries = _of_the_last_invocation(entries, shown)
    systemds = [each for each in entries if _is_systemds(each)]
    results = [shown.get("Result", ""), *(_field(each, "UNIT_RESULT") for each in systemds)]
    result = next((each for each in results if each not in ("", "success")), "")
    # The journal also knows of an ExecStartPre or ExecReload, and of the invocation before an automatic restart.
    exits = [(_field(each, "EXIT_CODE"), _field(each, "EXIT_STATUS")) for each in reversed(systemds)]
    exits += [(_ENDINGS.get(shown.get("ExecMainCode", ""), ""), shown.get("ExecMainStatus", ""))] if result else []
    endings = (f"{'exit status' if how == 'exited' else 'signal'} {code}" for how, code in exits if how and code != "0")
    texts = (_COLOUR.sub("", _field(each, "MESSAGE")) for each in entries if not _is_systemds(each))
    return UnitLog(result, next(endings, ""), tuple(text for each in texts if (text := each.rstrip())))


def _of_the_last_invocation(entries: Sequence[Entry], shown: Mapping[str, str]) -> list[Entry]:
    """After an automatic restart that is the one that ended, since the next may not have come as far yet."""
    known = [each for each in map(_invocation, entries) if each]
    wanted = shown.get("InvocationID") or (known[-1] if known else "")  # An unloaded unit has forgotten it.
    if shown.get("NRestarts", "0") != "0":
        ended = [_invocation(each) for each in entries if _is_systemds(each) and "UNIT_RESULT" in each]
        wanted = ended[-1] if ended else wanted
    start = next((index for index, each in enumerate(entries) if _invocation(each) == wanted), len(entries))
    # journald cannot tell the invocation of a process that has gone by the time its line is read.
    return [each for each in entries[start:] if _invocation(each) in (wanted, "")]


def _entries(printed: str) -> list[Entry]:
    found = []
    for line in printed.split("\n"):
        with contextlib.suppress(ValueError):  # Long output has lost its beginning.
            found.append(json.loads(line))
    return [each for each in found if isinstance(each, dict)]


def _invocation(entry: Entry) -> str:
    return _field(entry, "_SYSTEMD_INVOCATION_ID") or _field(entry, "INVOCATION_ID")


def _is_systemds(entry: Entry) -> bool:
    return _field(entry, "_PID") == "1" or "COREDUMP_UNIT" in entry


def _field(entry: Entry, name: str) -> str:
    """A value that is not plain text comes as a list of bytes, and a repeated field as a list of values."""
    value = entry.get(name)
    if isinstance(value, list) and value and not isinstance(value[-1], int):
        value = value[-1]
    return bytes(value).decode(errors="replace") if isinstance(value, list) else str(value or "")
