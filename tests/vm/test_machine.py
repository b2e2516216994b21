"""The virtual machine itself."""

import os
import platform
import sys

import pytest

from tests import samples


def _where():
    return platform.node(), sys.version, os.path.exists("/host/boot/grub/grub.cfg")


@pytest.mark.parametrize("turn", ["first", "second"])
def test_each_test_starts_from_the_same_guest(vm, turn):
    vm.run("test ! -e /etc/turn; test ! -e /sys/module/brd; modprobe brd")
    applied = vm.apply(samples.nodeconfig(params={"path": "/etc/turn", "content": turn}))
    assert applied.outcomes["sample"].changed
    assert vm.output("cat /etc/turn") == turn
    vm.power_off()


def test_the_pod_has_this_python_and_the_guest_has_none(vm):
    assert vm.call(_where) == ("vm", sys.version, True)
    assert vm.run("command -v python3", check=False).returncode
    with pytest.raises(AssertionError, match="No such file"):
        vm.call(os.stat, "/nothing")
