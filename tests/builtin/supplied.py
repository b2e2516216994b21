"""The code of ca_certificate and package_repository, called inside a host without Ansible."""

import json
import os
import sys
from pathlib import Path

from keel.ansible_runtime import launcher
from keel.api.access import Access
from keel.builtin import ca_certificate, package_repository
from keel.builtin.package_repository import sources
from keel.builtin.shared import steps
from keel.errors import KeelError
from keel.host import enter


def command(root):
    """Return a command line for inside.calling."""
    return [sys.executable, "-P", __file__, str(root)]


def _repository(progress, state="present", sensitive=False, access=None, **fields):
    repository = sources.Repository(**fields, access=Access(**access or {}))
    package_repository.ensure(progress, repository, state, sensitive=sensitive)


if __name__ == "__main__":
    os.environ.clear()
    os.environ.update(enter.host_environment())
    launcher.move_into(Path(sys.argv[1]))
    for kind, dry, params in map(json.loads, sys.stdin):
        progress, answer = steps.Progress(check=dry), {"reason": None, "message": ""}
        try:
            {"ca_certificate": ca_certificate.ensure, "package_repository": _repository}[kind](progress, **params)
        except KeelError as error:
            answer = {"reason": error.reason, "message": error.message}
        print(json.dumps(vars(progress) | answer | {"changes": progress.changed}), flush=True)
