"""The two programs that kubectl looks for on PATH: kubectl-keel and kubectl_complete-keel."""

import sys
from typing import NoReturn

from click import shell_completion

import keel.cli.main
from keel.cli import output

_PROGRAM = "kubectl keel"
# kubectl reads the last line as Cobra's directive.
_OFFER_FILES, _OFFER_NO_FILES = ":0", ":4"


def main() -> NoReturn:
    keel.cli.main.main(_PROGRAM)


def complete() -> None:
    """Print the completions of the last argument, which may be empty. The arguments are the words after the plugin."""
    *words, incomplete = sys.argv[1:] or [""]
    items = shell_completion.ShellComplete(keel.cli.main.group, {}, _PROGRAM, "").get_completions(words, incomplete)
    for item in items:
        if item.type == "plain":
            output.result(f"{item.value}\t{item.help}" if item.help else item.value)
    output.result(_OFFER_NO_FILES if all(item.type == "plain" for item in items) else _OFFER_FILES)
