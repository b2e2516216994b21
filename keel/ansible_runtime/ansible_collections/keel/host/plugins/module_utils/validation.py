"""Let one of the host's programs judge a new file before it goes live."""

import shlex
import subprocess
from pathlib import Path

from keel.engine import diffs
from keel.errors import KeelError
from keel.host import command, enter, memfd

SECONDS = 120
_MOST_OUTPUT = 300


def parse(text: str | None) -> list[str]:
    """Return the command's words, or none if there is no command."""
    try:
        words = shlex.split(text or "")
    except ValueError:
        message = "validate has an unclosed quote or ends in a backslash. Quote it as for a shell."
        raise KeelError(reason="InvalidParam", message=message) from None
    if text and ("\0" in text or "%s" not in text):
        message = "validate must hold %s, for the new file, and no NUL character. Write it as in: sshd -t -f %s"
        raise KeelError(reason="InvalidParam", message=message)
    return words


def require_valid(root: Path, path: str, words: list[str], candidate: Path) -> None:
    """Raise KeelError unless the command accepts `candidate`, which is to become `path`."""
    inside = str("/" / candidate.resolve().relative_to(root.resolve()))
    argv = [word.replace("%s", inside) for word in words]
    try:
        status, output = _run(root, argv)
    except subprocess.TimeoutExpired:
        fault = f"did not finish within {SECONDS}s. Use a command that only checks"
    except OSError as error:
        fault = f"cannot be run: {error.strerror}. Check that it is installed on the host"
    else:
        if status == 0:
            return
        said = diffs.printable(" ".join(output.replace(inside, path).split()))[:_MOST_OUTPUT].rstrip(".")
        fault = f"refused the new content with status {status}: {said or 'no output'}. Correct the content"
    raise KeelError(reason="ValidationFailed", message=f"{path} is left as it was, because {words[0]} {fault}.")


def _run(root: Path, argv: list[str]) -> tuple[int, str]:
    if root != Path("/"):  # An ordinary user's module stays outside the root.
        done = command.run(root, argv, timeout=SECONDS)
        return done.returncode, f"{done.stderr} {done.stdout}"
    # In memory, since the output may quote a secret. Not a pipe, which a child left behind would hold open.
    with open(memfd.create("keel-validate"), "w+b") as output:
        status = subprocess.run(
            argv, input=b"", stdout=output, stderr=output, env=enter.host_environment(), timeout=SECONDS, check=False
        ).returncode
        output.seek(0)
        return status, output.read(1 << 16).decode(errors="replace")
