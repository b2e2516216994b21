"""Let one of the host's programs judge a new file before it goes live."""

import shlex
import subprocess
import time
from pathlib import Path

from keel import terminal
from keel.builtin.shared import params
from keel.errors import KeelError
from keel.host import command, enter, output, shelltext

SECONDS = 120
_LONGEST_QUOTE = 300
_MOST_OUTPUT = 1 << 16


def parse(text: str | None) -> list[str]:
    """Return the command's words, or none if there is no command."""
    try:
        # Quoted lines are a script for `sh -c`, and no data.
        words = shlex.split(shelltext.as_it_reads(text or "").replace("\r\n", "\n"))
    except ValueError:
        message = "validate has an unclosed quote or ends in a backslash. Quote it as for a shell."
        raise params.invalid(message) from None
    if text and ("\0" in text or "%s" not in text):
        message = "validate must hold %s, for the new file, and no NUL character. Write it as in: sshd -t -f %s"
        raise params.invalid(message)
    return words


def require_valid(root: Path, path: str, words: list[str], candidate: Path) -> None:
    """Raise KeelError unless the command accepts `candidate`, which is to become `path`."""
    inside = str("/" / candidate.resolve().relative_to(root.resolve()))
    argv = [word.replace("%s", inside) for word in words]
    try:
        status, printed = _run(root, argv)
    except subprocess.TimeoutExpired:
        fault = f"did not finish within {SECONDS}s. Use a command that only checks"
    except OSError as error:
        fault = f"cannot be run: {error.strerror}. Check that it is installed on the host"
    else:
        if status == 0:
            return
        said = output.abridged(terminal.printable(" ".join(printed.replace(inside, path).split())), _LONGEST_QUOTE)
        said = said.rstrip(".")
        fault = f"refused the new content with status {status}: {said or 'no output'}. Correct the content"
    raise KeelError(reason="ValidationFailed", message=f"{path} is left as it was, because {words[0]} {fault}.")


def _run(root: Path, argv: list[str]) -> tuple[int, str]:
    if root != Path("/"):  # An ordinary user's module stays outside the root.
        done = command.run(root, argv, timeout=SECONDS)
        return done.returncode, f"{done.stderr} {done.stdout}"
    deadline = time.monotonic() + SECONDS
    pipe = subprocess.PIPE
    with subprocess.Popen(
        argv, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, env=enter.host_environment()
    ) as child:
        assert child.stdin
        child.stdin.close()  # The root may have no /dev/null.
        printed = output.read(child, _MOST_OUTPUT, lambda: time.monotonic() > deadline)
        if not printed.exited:
            child.kill()
            raise subprocess.TimeoutExpired(argv, SECONDS)
    return child.returncode, printed.stdout
