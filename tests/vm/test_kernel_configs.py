"""The kernel types as NodeConfigs, through the engine: a power cut, conflicts and reverts."""

from pathlib import Path

from tests import samples
from tests.reconcile.passes import Passes
from tests.vm import disks, kernel_guest
from tests.vm.kernel_guest import HUGE_PAGES

SYSCTLS = {
    "vm.swappiness": "7",
    "vm.max_map_count": "1048576",
    "fs.inotify.max_user_watches": "524288",
    "kernel.shmmax": "123456789",
    "kernel.domainname": "example.test",
    "net.netfilter.nf_conntrack_max": "200000",
}


def config(name, type, **params):
    return samples.nodeconfig(name, type=type, params=params)


def reasons(done):
    return [outcome.reason for outcome in done.outcomes.values()]


def modules(vm):
    return set(vm.output("cut -d' ' -f1 /proc/modules").split())


def test_modules_sysctls_and_mounts_hold_live_and_after_a_power_cut(vm):
    vm.run("modprobe brd rd_nr=1")
    kernel_guest.call(vm, disks.before_the_boot)
    done = vm.apply(
        config("data", "mount", path=disks.DATA, what="LABEL=my data", options="noatime"),
        config("dummy", "kernel_module", module="dummy", options="numdummies=2"),
        config("conntrack", "kernel_module", module="nf_conntrack", options="hashsize=32768"),
        config("dccp", "kernel_module", module="dccp", state="blocked"),
        config("brd", "kernel_module", module="brd", state="absent"),
        config("global", "sysctl", settings="".join(f"{key} = {value}\n" for key, value in SYSCTLS.items())),
        config("thp", "sysfs", path=HUGE_PAGES, value="never"),
    )
    assert reasons(done) == ["Changed"] * 7, done
    assert "[never]" in vm.output(f"cat {HUGE_PAGES}")

    for step in (lambda: None, vm.power_cycle):
        step()
        assert vm.output(f"sysctl -n {' '.join(SYSCTLS)}").split() == list(SYSCTLS.values())
        assert (
            vm.output("ls -d /sys/class/net/dummy* | wc -l; cat /sys/module/nf_conntrack/parameters/hashsize")
            == "2\n32768"
        )
        assert vm.run("modprobe dccp", check=False).returncode
        assert not modules(vm) & {"dccp", "brd"}
    disks.check_after_the_boot(vm)


def test_a_sysctl_and_a_sysfs_file_that_set_each_other_are_in_conflict(vm):
    pool = "/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages"
    configs = config("older", "sysctl", settings="vm.nr_hugepages = 2"), config("newer", "sysfs", path=pool, value="3")

    rounds = [reasons(vm.apply(*configs)) for _ in range(3)]

    assert (rounds[-1][1], vm.output(f"cat {pool}")) == ("Conflict", "2")


def test_a_rollback_returns_to_the_values_and_modules_of_the_revision_before(vm):
    def revision(swappiness, pages, module, **spec):
        return samples.with_steps(
            ("swap", "sysctl", {"settings": f"vm.swappiness = {swappiness}"}),
            ("thp", "sysfs", {"path": HUGE_PAGES, "value": pages}),
            ("module", "kernel_module", {"module": "dummy", "state": module}),
            **spec,
        )

    look = f"sysctl -n vm.swappiness; cat {HUGE_PAGES}; cut -d' ' -f1 /proc/modules | sort; grep -r . /etc/*.d/*-keel-*"
    assert reasons(done := vm.apply(revision(7, "madvise", "present"))) == ["Changed"], done
    before = vm.output(look)
    failing = {"healthCheck": {"command": "false", "timeout": "1s"}, "onFailureStrategy": "rollback"}

    assert reasons(done := vm.apply(revision(9, "never", "absent", **failing))) == ["HealthCheckFailed"], done

    assert (vm.output(look), "[madvise]" in before, "dummy" in modules(vm)) == (before, True, True)


def revert(configs):
    names = [each["metadata"]["name"] for each in configs]
    node = Passes(Path("/host"), state_dir=Path("/host/var/lib/keel"))
    return {outcome.ref.name: outcome.reason for outcome in node.apply(*configs, reverting=names)}


def test_a_revert_puts_back_values_modules_and_the_initramfs_and_nothing_else(vm):
    vm.run("modprobe dummy")
    secret = "net.ipv6.conf.default.stable_secret"
    look = f"sysctl -n vm.dirty_ratio vm.dirty_bytes; cat {HUGE_PAGES} /sys/module/virtio_net/parameters/napi_tx"
    rules = "lsinitramfs /boot/initrd.img-* | grep -c keel || :"
    before = vm.output(look)
    configs = [
        config("values", "sysctl", settings=f"vm.dirty_bytes = 9000000\n{secret} = ::1"),
        config("thp", "sysfs", path=HUGE_PAGES, value="never"),
        config("ipvs", "kernel_module", module="ip_vs"),
        config("dummy", "kernel_module", module="dummy", state="blocked"),
        config("net", "kernel_module", module="virtio_net", options="napi_tx=0"),
    ]
    assert reasons(done := vm.apply(*configs)) == ["Changed"] * 5, done
    applied = modules(vm)
    assert vm.output(rules) != "0"

    assert vm.call(revert, configs) == dict.fromkeys(done.outcomes, "Reverted") | {"values": "PartlyReverted"}

    assert (vm.output(look), modules(vm)) == (before, applied - {"ip_vs"} | {"dummy"})
    assert (vm.output("find /etc -name '*-keel-*'"), "net.conf" in vm.output("lsinitramfs /boot/initrd.img-*")) == (
        "",
        False,
    )
