"""What a test requires of the machine. A lack skips the test, or fails it under CI=true."""

import contextlib
import os

import pytest

from tests.bed import tools


def lacking(what):
    if os.environ.get("CI") == "true":
        pytest.fail(f"needs {what} (CI=true allows no skip)", pytrace=False)
    pytest.skip(f"needs {what}")


def root():
    if os.geteuid() != 0:
        lacking("root")


def tool(name):
    """Return the program's path."""
    with skip_if_missing():
        return tools.find(name)


def control_plane():
    for name in ("etcd", "kube-apiserver", "kubectl"):
        tool(name)


@contextlib.contextmanager
def skip_if_missing():
    try:
        yield
    except tools.MissingError as error:
        lacking(str(error))
