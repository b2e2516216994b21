"""Passes in a pod on a booted host."""

import contextlib
import json
import sys
from pathlib import Path

from tests.bed import tools
from tests.builtin import inside
from tests.reconcile.passes import Passes


@contextlib.contextmanager
def passes_in(host):
    """Yield a function that takes "apply" or "revert" and configs, and returns the first config's outcome."""
    command = host.pod("env", f"PYTHONPATH={tools.REPOSITORY}", sys.executable, "-P", "-m", __name__)
    with inside.calling(command) as call:
        yield lambda verb, *configs: call(verb, configs=configs)


if __name__ == "__main__":
    answers, sys.stdout = sys.stdout, sys.stderr  # The log goes to standard output.
    passes = Passes(Path("/host"), state_dir=Path("/host/var/lib/keel"))
    for verb, _, params in map(json.loads, sys.stdin):
        done = passes.revert(*params["configs"]) if verb == "revert" else passes.apply(*params["configs"])[0]
        answer = {"reason": done.reason, "changes": done.changed, "message": done.message, "restarted": done.restarted}
        print(json.dumps(answer), file=answers, flush=True)
