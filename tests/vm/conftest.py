"""Tests on a kernel of their own. `make test-vm` runs them, alone, since the guest's timeouts follow the wall clock.

The fixture `vm` is a tests.bed.vm.Machine. It boots once, and each test starts from the same snapshot.

    vm.run("modprobe brd")                  `sh -e` in the guest. It fails the test unless check=False
    vm.output("sysctl -n vm.swappiness")    The same, returning stripped standard output
    vm.write("/etc/motd", "text")
    vm.apply(config, ..., options=["--check"]).outcomes["name"].reason
                                            `keel apply` in a pod, of dictionaries or YAML
    vm.add_roles(tmp_path)                  Those that samples.write_role wrote there
    vm.call(function, *arguments)           A module-level function of the checkout, test files included, called in
                                            that pod, where the guest is /host. It may enter the host
    vm.pod("keel facts --root /host")       `sh -e` in a new pod
    vm.reboot(); vm.power_cycle(); vm.power_off(); vm.power_on()
    vm.apply(config, wait=False); vm.wait_for_console("text")    To cut the power during a run

Under emulation a command takes 0.2 s, a call 0.5 s, a config 3 s or more, and a boot 18 s. The pod's process is part of
the snapshot. After a boot it has to load again, which takes 10 s for a call and 30 s for a config, as any `keel` in a
new pod does. So prefer `call` for tables of cases, and look with the guest's own programs after a boot.

For speed, logind, sshd, cron and most of udev's coldplug are off, and no driver loads by itself.
"""

import pytest

from tests import samples
from tests.bed import needs
from tests.bed import vm as machines

# xdist hands the files out in order. With the longest first, both guests end at about the same time.
LONGEST = ("maintenance", "kernel_modules", "kernel_configs", "power_cut", "power_cut_in_steps", "selinux")


def pytest_collection_modifyitems(items):
    places = {f"test_{name}.py": number for number, name in enumerate(LONGEST)}
    items.sort(key=lambda item: places.get(item.path.name, len(places)))


@pytest.fixture(scope="session")
def machine():
    needs.root()
    with needs.skip_if_missing(), machines.running() as booted:
        warm_up = booted.apply(samples.nodeconfig(params={"path": "/run/warm-up", "content": ""}))
        assert warm_up.returncode == 0, warm_up
        booted.preload("pytest", "tests.samples", "tests.vm.kernel_guest")
        booted.run("rm -r /run/warm-up /var/lib/keel; sync")
        booted.save("booted")
        yield booted


@pytest.fixture
def vm(machine):
    machine.restore("booted")
    return machine
