"""The type script. A script's text is in no command line, and no file has to be executable.

Any status of `check` but 0 asks for `apply`. A script with no #! line is parsed before either runs. A byte order mark,
CRLF and CR are dropped. A carriage return inside quotes or a here-document stays, if both that command and the
script's first one end in LF.
"""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator

from keel import terminal
from keel.builtin.shared import params
from keel.builtin.shared.report import Report
from keel.errors import KeelError
from keel.host import direct, memfd, output, scratch, shelltext

_SHELL = ["/bin/sh", "-e"]
_LONGEST_QUOTE = 300
_MOST_OUTPUT = 7000  # Of each stream. Both fit in a failure's detail.


def ensure(report: Report, check_text: str, apply_text: str) -> None:
    check, apply = (shelltext.bytes_as_they_read(params.as_bytes(text)) for text in (check_text, apply_text))
    for name, script in {"check": check, "apply": apply}.items():
        _require_runnable(name, script)
    if not (found := _run(check)).status:
        return
    if found.status < 0:  # It gave no answer.
        raise _failure(report, "ScriptFailed", f"check {_ending(found)}", found)
    report.add(f"run apply, because check {_ending(found)}\n")
    if report.check:
        return
    if (applied := _run(apply)).status:
        raise _failure(report, "ScriptFailed", f"apply {_ending(applied)}", applied)
    if (found := _run(check)).status:
        raise _failure(report, "CheckStillFails", f"apply succeeded, but check then {_ending(found)}", found)


def revert(report: Report, text: str) -> None:
    script = shelltext.bytes_as_they_read(params.as_bytes(text))
    if not script.strip():
        report.kept.append("The config has no params.revert, so what apply did is left as it is.")
        return
    _require_runnable("revert", script)
    report.add("run revert\n")
    if not report.check and (done := _run(script)).status:
        raise _failure(report, "ScriptFailed", f"revert {_ending(done)}", done)


def _require_runnable(name: str, script: bytes) -> None:
    """Refuse a script that cannot run: such a check would ask for apply, and half an apply is worse than none."""
    interpreter = _interpreter(script)
    if not interpreter or "\0" in "".join(interpreter):
        raise params.invalid(f"The #! line of {name} names no program. Write it as in #!/bin/bash.")
    through_env = os.path.basename(interpreter[0]) == "env"
    for program in interpreter if through_env else interpreter[:1]:
        if not program.startswith("-") and not shutil.which(program):
            message = f"The host has no {terminal.printable(program)} to run {name}. Install it, or change the #! line."
            raise KeelError(reason="HostCommandMissing", message=message)
    if not script.startswith(b"#!") and (parsed := _run(script, "-n")).status:
        raise params.invalid(f"The host's /bin/sh cannot parse {name}: {_last_line(parsed)}. Fix it, or add a #! line.")


def _interpreter(script: bytes) -> list[str]:
    """Read a #! line as the kernel does: a program, and at most one argument."""
    if not script.startswith(b"#!"):
        return _SHELL
    return [os.fsdecode(word) for word in script[2:].partition(b"\n")[0].strip().split(maxsplit=1)]


def _run(script: bytes, *options: str) -> direct.Result:
    interpreter = _interpreter(script)
    with _readable(script) as path:
        try:
            done = output.run([*interpreter, *options, path], _MOST_OUTPUT)
        except OSError as error:
            return direct.Result(127, stderr=f"Error: cannot run {interpreter[0]}: {error.strerror}")
    return direct.Result(done.returncode, done.stdout, done.stderr.replace(f"{path}: ", ""))


@contextlib.contextmanager
def _readable(script: bytes) -> Iterator[str]:
    """Yield a path to the script. Where there is a /proc, not even a kill leaves it behind."""
    with open(memfd.create("keel-script"), "wb") as memory:
        path = f"/proc/{os.getpid()}/fd/{memory.fileno()}"
        if os.path.exists(path) and os.path.samestat(os.stat(path), os.fstat(memory.fileno())):
            memory.write(script)
            memory.flush()
            yield path
            return
    with tempfile.NamedTemporaryFile(prefix=scratch.PREFIX) as file:
        file.write(script)
        file.flush()
        yield file.name


def _ending(done: direct.Result) -> str:
    return f"was killed by signal {-done.status}" if done.status < 0 else f"exited with {done.status}"


def _last_line(done: direct.Result) -> str:
    lines = (done.stderr.strip() or done.stdout.strip()).splitlines() or [""]
    return terminal.printable(output.abridged(lines[-1].strip(), _LONGEST_QUOTE)).rstrip(".")


def _failure(report: Report, reason: str, what: str, done: direct.Result) -> KeelError:
    report.output = done.output.strip()
    said = f": {line}" if (line := _last_line(done)) else ""
    return KeelError(reason=reason, message=f"{what}{said}. Fix the script, or what it needs on the host.")
