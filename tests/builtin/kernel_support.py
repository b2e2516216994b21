"""Calls the kernel types' code directly."""

import json

from keel.builtin import kernel_module, sysctl, sysfs
from keel.builtin.shared.report import Report
from keel.errors import KeelError
from tests.bed import tools

AWKWARD = json.loads((tools.REPOSITORY / "tests/data/awkward-text.json").read_text())


def set_sysctl(root, settings, state="present", config="default/a", **flags):
    return _attempt(sysctl.ensure, Report(root, **flags), config, settings, state)


def set_sysfs(root, path, value, config="default/a", **flags):
    return _attempt(sysfs.ensure, Report(root, **flags), path, value, config)


def set_module(root, name, options="", state="present", config="default/a", **flags):
    return _attempt(kernel_module.ensure, Report(root, **flags), config, name, options, state)


def persisted(root, directory):
    """Return the lines, comments aside, of Keel's files there."""
    texts = [file.read_bytes().decode() for file in sorted(root.glob(f"etc/{directory}/zz-keel-*"))]
    return [line for text in texts for line in text.split("\n")[1:-1]]


def _attempt(ensure, report, *arguments):
    """Return the report, with `result` (its reason or None, and whether it changed) and `message`."""
    reason, report.message = None, ""
    try:
        ensure(report, *arguments)
    except KeelError as error:
        reason, report.message = error.reason, error.message
    if report.reboots:  # As the core fails a config with no disruption.
        (request,) = report.reboots.values()
        reason, report.message = "RebootRequired", request["message"]
    assert "\n" not in report.message
    report.result = reason, report.changed
    return report
