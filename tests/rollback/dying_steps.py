"""One pass on /host with real roles: `dying_steps.py MOMENT`, with configs and settings on stdin.

It is killed at the MOMENT, STEP:TASKS, which is when that role has run and nothing of it is in the journal yet.
"""

import dataclasses
import json
import os
import signal
import sys
from pathlib import Path

from keel import logs
from tests.reconcile.passes import Passes


class Dying(Passes):
    def ensure(self, request, cancelled):
        result = super().ensure(request, cancelled)
        if not request.check and f"{request.step}:{request.tasks}" == sys.argv[1]:
            os.kill(os.getpid(), signal.SIGKILL)
        return result


logs.configure("text", level="error")
configs, settings = json.load(sys.stdin)
outcomes = Dying(Path("/host"), state_dir=Path("/host/var/lib/keel")).apply(*configs, **settings)
print(json.dumps(list(map(dataclasses.asdict, outcomes))))
