"""The power fails while a change is open, and the host alone boots with the old files."""

import json

from tests import samples

# An ordinary unit, which notes the files that it started with.
READER = (
    "[Service]\nType=oneshot\nExecStart=sh -c 'grep -r . /etc/app >/run/seen'\n[Install]\nWantedBy=multi-user.target\n"
)
# It stops the rollback after its first rename of a file, once.
STALLING_MV = """#!/bin/sh
/bin/mv "$@" || exit
case $* in */copies/*) rm /usr/local/bin/mv; sync /usr/local/bin; echo HALF RESTORED >/dev/ttyS0; sleep 600 ;; esac
"""
OLD = ["/etc/app/a:old", "/etc/app/b:old", "/etc/app/sub/c:old"]


def prepare(vm):
    vm.write("/etc/systemd/system/reader.service", READER)
    vm.run("mkdir -p /etc/app/sub; cd /etc/app; echo old | tee a b sub/c; systemctl --no-reload enable reader; sync")


def assert_booted_with_the_old_files(vm):
    assert sorted(vm.output("cat /run/seen").split()) == OLD
    assert vm.output("find /etc/systemd /etc/app /var/lib/keel -name '*keel-*' -o -name copies") == ""
    vm.run("test -e /var/lib/keel/undo/*/undone")


def test_a_cut_during_the_health_check_rolls_the_change_back_and_keel_says_why(vm):
    prepare(vm)
    check = {"command": "grep -q new /etc/app/a && echo CHECKING >/dev/ttyS0; sleep 600; false", "timeout": "20m"}
    params = {"path": "/etc/app/a", "content": "new"}
    vm.apply(samples.nodeconfig(params=params, healthCheck=check, onFailureStrategy="rollback"), wait=False)
    vm.wait_for_console("CHECKING")
    vm.power_cycle()
    assert_booted_with_the_old_files(vm)

    # Any pass reads what the host has done. This one runs no role, which would have to load Ansible.
    vm.apply(samples.nodeconfig("other", params=params, nodeSelector={"matchLabels": {"no": "node"}}))
    record = json.loads(vm.output("test ! -e /var/lib/keel/undo; cat /var/lib/keel/journal/default_sample-*"))
    assert record["rolledBack"]["reason"] == "RebootedInChange"


def test_a_cut_in_the_middle_of_a_rollback_leaves_the_rest_to_the_boot(vm, tmp_path):
    prepare(vm)
    script = "cd /etc/app; rm -r sub; echo new | tee a b extra; sync"
    samples.write_role(tmp_path, "app", {"shell": script}, footprint={"owns": ["/etc/app"], "complete": True})
    vm.add_roles(tmp_path)
    vm.write("/usr/local/bin/mv", STALLING_MV)
    vm.run("chmod +x /usr/local/bin/mv")
    check = {"command": "false", "timeout": "1ms"}
    vm.apply(samples.nodeconfig(type="app", healthCheck=check, onFailureStrategy="rollback"), wait=False)
    vm.wait_for_console("HALF RESTORED")
    assert vm.output("cat /etc/app/a") == "new"
    vm.power_cycle()
    assert_booted_with_the_old_files(vm)


def test_a_cut_just_after_the_commit_loses_none_of_the_change(vm, tmp_path):
    prepare(vm)
    script = "cd /etc/app; rm -r *; echo new >made"
    samples.write_role(tmp_path, "app", {"raw": script}, footprint={"owns": ["/etc/app"], "complete": True})
    vm.add_roles(tmp_path)
    vm.run("sysctl vm.dirty_writeback_centisecs=0")  # The kernel writes nothing out by itself.
    assert vm.apply(samples.nodeconfig(type="app", onFailureStrategy="rollback")).outcomes["sample"].changed
    vm.power_cycle()
    assert vm.output("cat /run/seen; find /etc/systemd -name 'keel-*'") == "/etc/app/made:new"
