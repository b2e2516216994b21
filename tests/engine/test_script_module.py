"""Ansible's own script module, with a role's file as an editor saved it."""

import pytest

from tests.engine import support


@pytest.mark.parametrize("first_line", ["#!/bin/sh\n", "\ufeff#!/bin/sh\r\n"])
def test_a_roles_script_with_crlf_runs_as_it_reads(shell_root, role, first_line):
    tasks = role({"script": "s.sh"}, files={"files/s.sh": f"{first_line}touch /ready\r\n"})
    support.assert_succeeded(support.ensure(shell_root, tasks), changed=True)
    assert [each.name for each in shell_root.glob("ready*")] == ["ready"]


def test_a_script_with_binary_data_arrives_as_it_is(shell_root, role):
    text = "#!/bin/sh\ncat $0 >/copy; exit #\r\n\0\r\n"
    support.assert_succeeded(
        support.ensure(shell_root, role({"script": "s.sh"}, files={"files/s.sh": text})), changed=True
    )
    assert (shell_root / "copy").read_bytes() == text.encode()
