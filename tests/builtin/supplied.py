"""The code of ca_certificate and package_repository, called inside a host without Ansible."""

import json
import os
import sys
from pathlib import Path

from keel.api.access import Access
from keel.builtin import ca_certificate, package_repository
from keel.builtin.package_repository import sources
from keel.builtin.shared.report import Report
from keel.errors import KeelError
from keel.host import enter, inside

SHOWN = ("changed", "diff", "needs_restart", "warnings")


def command(root):
    """Return a command line for inside.calling."""
    return [sys.executable, "-P", __file__, str(root)]


def _repository(report, state="present", sensitive=False, access=None, **fields):
    repository = sources.Repository(**fields, access=Access(**access or {}))
    report.sensitive = sensitive
    package_repository.converge(report, repository, state)


if __name__ == "__main__":
    os.environ.clear()
    os.environ.update(enter.host_environment())
    inside.move_into(Path(sys.argv[1]))
    for kind, dry, params in map(json.loads, sys.stdin):
        report, answer = Report(check=dry), {"reason": None, "message": ""}
        try:
            {"ca_certificate": ca_certificate.ensure, "package_repository": _repository}[kind](report, **params)
        except KeelError as error:
            answer = {"reason": error.reason, "message": error.message}
        print(
            json.dumps(answer | {name: getattr(report, name) for name in SHOWN} | {"changes": report.changed}),
            flush=True,
        )
