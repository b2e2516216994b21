"""The code of the types that run a host's programs, called inside that host without Ansible."""

import contextlib
import dataclasses
import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

from keel.builtin import mount, script, service, systemd_unit, user
from keel.builtin.shared.report import Report
from keel.errors import KeelError
from keel.host import enter, inside


def command(root):
    return [sys.executable, "-P", __file__, str(root)]


@contextlib.contextmanager
def calling(argv):
    """Yield a function that takes a type's name and params, and returns what came of them."""
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def call(kind, *, dry=False, **params):
            print(json.dumps([kind, dry, params]), file=process.stdin, flush=True)
            result = SimpleNamespace(**json.loads(process.stdout.readline()))
            result.outcome = (result.reason, bool(result.changes))
            return result

        yield call


def calling_in(host):
    return calling(host.pod(*command("/host")))


def _service(done, unit, state=None, enabled=None, masked=None):
    service.ensure(done, unit, state=state, enabled=enabled, masked=masked)


def _systemd_unit(done, unit, content=None, dropin=None, **options):
    state = "absent" if content is None else "present"
    systemd_unit.ensure(done, unit=unit, dropin=dropin, content=content, state=state, **options)


def _mount(done, path, what="", fstype="", options="", state="present"):
    mount.ensure(done, path=path, what=what, fstype=fstype, options=options, state=state)


def _script(done, check, apply):
    script.ensure(done, check, apply)


def _revert(done, **params):
    script.revert(done, params["script"])


def _serve(root):
    inside.move_into(root)
    os.environ.clear()
    os.environ.update(enter.host_environment())
    for line in sys.stdin:
        kind, dry, params = json.loads(line)
        done, failure = Report(check=dry), {"reason": None, "message": ""}
        try:
            kinds = {"service": _service, "systemd_unit": _systemd_unit, "script": _script, "revert": _revert}
            (kinds | {"mount": _mount, "user": user.ensure})[kind](done, **params)
        except KeelError as error:
            failure = {"reason": error.reason, "message": error.message}
        said = dataclasses.asdict(done) | failure | {"needs_restart": done.needs_restart}
        print(json.dumps(said, default=str), flush=True)


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
