"""Passes in a pod on a booted host."""

import contextlib
import functools
import json
import os
import sys
from pathlib import Path

from keel.api.v1.revision import InputVersion
from tests.bed import tools
from tests.builtin import inside
from tests.reconcile.passes import Passes

DIE = "keel-dies"  # The pod ends after the role that makes this file in the host's root.


@contextlib.contextmanager
def passes_in(host):
    """Yield a function that takes "apply" or "revert" and configs, and returns the first config's outcome.

    Its `secret` is the data of the Secret named s.
    """
    command = host.pod("env", f"PYTHONPATH={tools.REPOSITORY}", sys.executable, "-P", "-m", __name__)
    with inside.calling(command) as call:
        yield lambda verb, *configs, secret=None: call(verb, configs=configs, secret=secret or {})


def one_public_authority(root):
    listed = root / "etc/ca-certificates.conf"
    listed.write_text(listed.read_text().splitlines(keepends=True)[-1])
    for file in (root / "etc/ssl/certs").iterdir():
        file.unlink()


def _die_if_asked(root):
    if (root / DIE).exists():
        (root / DIE).unlink()
        print('{"reason": "Died", "changes": true}', file=answers, flush=True)
        os._exit(0)


if __name__ == "__main__":
    answers, sys.stdout = sys.stdout, sys.stderr  # The log goes to standard output.
    passes = Passes(Path("/host"), state_dir=Path("/host/var/lib/keel"))
    for verb, _, params in map(json.loads, sys.stdin):
        passes.after_role = functools.partial(_die_if_asked, passes.root)
        configs, data = params["configs"], {key: text.encode() for key, text in params["secret"].items()}
        inputs = (InputVersion("Secret", "s", "uid", str(hash(str(data))), data),) if data else ()
        done = passes.revert(*configs) if verb == "revert" else passes.apply(*configs, inputs=inputs)[0]
        answer = {"reason": done.reason, "changes": done.changed, "message": done.message, "restarted": done.restarted}
        answer["rolled_back"] = done.rolled_back
        print(json.dumps(answer), file=answers, flush=True)
