import subprocess
import sys

import pytest

from keel.host import access

LIST_REASONS = """
import pathlib
from keel.host import access
print(*(problem.reason for problem in access.problems(pathlib.Path("/host"))))
"""


def test_a_plain_directory_lacks_nothing(tmp_path):
    assert access.problems(tmp_path) == []


def test_start_up_names_a_missing_root(tmp_path):
    assert [problem.reason for problem in access.problems(tmp_path / "host")] == ["HostRootMissing"]


@pytest.mark.parametrize(
    ("pod", "reasons"),
    [
        ({}, []),
        ({"host_pid": False}, ["HostPIDMissing"]),
        ({"machine_network": True}, ["HostNetworkMissing"]),
        ({"privileged": False}, ["NotPrivileged"]),
        (
            {"host_pid": False, "machine_network": True, "privileged": False},
            ["HostPIDMissing", "HostNetworkMissing", "NotPrivileged"],
        ),
    ],
)
def test_start_up_names_each_thing_that_the_pod_lacks(systemd_host, pod, reasons):
    output = subprocess.check_output(systemd_host.pod(sys.executable, "-c", LIST_REASONS, **pod), text=True)
    assert output.split() == reasons
