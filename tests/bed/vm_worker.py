"""A long-lived process in a pod of the virtual machine. Under emulation, loading Keel and Ansible takes half a minute.

It reads a pickled call from one FIFO and writes the pickled result to another. Machine.call is the other end.
"""

import contextlib
import importlib
import io
import os
import pickle
import subprocess
import sys
import traceback
from pathlib import Path
from unittest import mock

from keel.cli import main
from keel.engine import runner, warm
from keel.reconcile import local
from tests.bed import vm_keel

FIFOS = "/run/bed"  # As the guest names it.
_servers = warm.Servers()


def apply(manifests, options):
    """Run `keel apply` in this process, with fork servers that outlast it."""
    Path("/tmp/manifests.yaml").write_text(manifests)
    argv = ["keel", "apply", "--root=/host", "--filename=/tmp/manifests.yaml", *options]
    outcomes, really_apply = {}, local.apply

    def apply_and_keep(*arguments, on_outcome, **rest):
        def keep(outcome):
            outcomes[outcome.ref.name] = outcome
            on_outcome(outcome)

        really_apply(*arguments, **rest | {"on_outcome": keep, "servers": _servers})

    for stream in (sys.stdout, sys.stderr):
        stream.seek(0)
        stream.truncate()
    with (
        mock.patch.object(sys, "argv", argv),
        mock.patch.object(local, "apply", apply_and_keep),
        mock.patch.object(runner.Engine, "close"),
    ):
        try:
            main.main()
        except SystemExit as exited:
            result = subprocess.CompletedProcess(argv, exited.code, sys.stdout.getvalue(), sys.stderr.getvalue())
    result.outcomes = outcomes
    return result


def load(*modules):
    for name in modules:
        importlib.import_module(name)


def _answer(fifo, call):
    try:
        answer = pickle.dumps((call(), None))
    except BaseException:
        answer = pickle.dumps((None, traceback.format_exc()))
    with open(fifo, "wb") as stream:
        stream.write(answer)


def serve():
    vm_keel.poll_seldom()
    # The log keeps the stream that it first sees, so these two last.
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        while True:
            forked, call = pickle.loads(Path(f"/host{FIFOS}/call").read_bytes())
            fifo = os.open(f"/host{FIFOS}/answer", os.O_WRONLY)
            if not forked:
                _answer(fifo, call)
            elif child := os.fork():
                os.close(fifo)
                os.waitpid(child, 0)
            else:
                _answer(fifo, call)
                os._exit(0)
