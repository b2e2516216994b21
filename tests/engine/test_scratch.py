"""Modules' temporary files, on hosts with the mounts that hardening guides ask for."""

import os
import struct

import pytest

from keel.host import processes, scratch
from tests.bed import wait
from tests.engine import support

ACL = "system.posix_acl_access"
ANYONE = 0xFFFFFFFF
# user::rw-, user:1234:r--, group::---, mask::r--, other::---
ENTRIES = ((1, 6, ANYONE), (2, 4, 1234), (4, 0, ANYONE), (16, 4, ANYONE), (32, 0, ANYONE))
READABLE_BY_ONE_USER = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in ENTRIES)
MODULE = "from ansible.module_utils.basic import AnsibleModule\nAnsibleModule({}).run_command('/s.sh')\n"
SCRIPT = {"files/s.sh": "#!/bin/sh\ntouch /data/ran\n"}


@pytest.mark.parametrize(
    "mounts",
    [
        pytest.param("mount -t tmpfs -o noexec tmpfs tmp", id="noexec-tmpfs"),
        pytest.param("mount --bind data data", id="the-file-on-another-mount"),
        pytest.param(
            "mount --bind . .; cd $PWD; mount --bind data data; mount -o remount,bind,ro .\n"
            "mount -t tmpfs -o noexec tmpfs tmp; mount -t tmpfs tmpfs run",
            id="read-only-root",
        ),
    ],
)
def test_an_edit_keeps_the_acl_a_script_runs_and_nothing_is_left(shell_root, role, mounts):
    for name in ("data", "run"):
        (shell_root / name).mkdir(exist_ok=True)
    (file := shell_root / "data/f").write_text("a\n")
    os.setxattr(file, ACL, READABLE_BY_ONE_USER)
    before = support.tree(shell_root)
    tasks = role({"lineinfile": "path=/data/f line=b"}, {"script": "s.sh"}, files=SCRIPT)
    command = support.in_mount_namespace(f"cd {shell_root}\n{mounts}\ncd /", *support.ensure_command(shell_root, tasks))
    support.assert_succeeded(support.result_of(command), changed=True)
    assert (file.read_text(), os.getxattr(file, ACL)) == ("a\nb\n", READABLE_BY_ONE_USER)
    assert support.tree(shell_root) == sorted([*before, "data/ran"])


def test_a_temporary_file_that_a_role_asks_for_stays_in_tmp(shell_root, role):
    tasks = role({"tempfile": {}, "register": "made"}, {"copy": "content=kept dest={{ made.path }}"})
    support.assert_succeeded(support.ensure(shell_root, tasks), changed=True)
    assert [file.read_text() for file in (shell_root / "tmp").iterdir()] == ["kept"]


@pytest.mark.parametrize("task", [{"script": "s.sh"}, {"own": {}}], ids=["an-action", "a-module"])
def test_what_a_killed_run_left_is_removed_but_not_while_it_is_in_use(shell_root, role, task):
    text = "#!/bin/sh\ntouch /started\nsleep 600\n"
    (shell_root / "s.sh").write_text(text)
    (shell_root / "s.sh").chmod(0o755)
    tasks, engine = role(task, files={"files/s.sh": text, "library/own.py": MODULE}), support.new_engine(shell_root)
    assert engine.ensure(support.request(tasks), (shell_root / "started").exists).reason == "Cancelled"
    assert list((shell_root / "tmp").glob(f"{scratch.PREFIX}*"))

    left = support.processes_in(shell_root)
    processes.kill(left)
    wait.until(lambda: not any(processes.is_running(each.identity) for each in left), "the module to end")
    support.new_engine(shell_root).wait_for_orphans(support.OWNER, support.never)
    assert support.tree(shell_root / "tmp") == []
