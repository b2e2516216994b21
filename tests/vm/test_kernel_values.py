"""sysctl and sysfs, judged by the kernel and by systemd-sysctl."""

import functools
import re
import stat
from pathlib import Path

from tests.builtin.kernel_support import AWKWARD
from tests.vm.kernel_guest import (
    CHANGED,
    HUGE_PAGES,
    OK,
    expect,
    in_the_guest,
    persisted,
    read,
    set_sysctl,
    set_sysfs,
    sh,
    sysctl,
)

REFUSED = ("KernelValueRefused", False)
OWN = Path("/etc/sysctl.d/zz-keel-default_a.conf")
SYSTEMD_SYSCTL = "/lib/systemd/systemd-sysctl"
POOL = "/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages"


@in_the_guest
def test_a_sysctl_is_checked_set_persisted_repaired_and_left_live_when_absent():
    sh("modprobe dummy numdummies=0; ip link add eth9.100 type dummy")
    settings = "# why\r\n\r\nvm/swappiness=10\r\nnet/ipv4/conf/eth9.100/rp_filter = 2\nkernel.core_pattern = /é %p $x;#"
    files = ("vm/swappiness", "net/ipv4/conf/eth9.100/rp_filter", "kernel/core_pattern")
    checked = expect(set_sysctl(settings, check=True), CHANGED)
    assert ("-60\n+10\n" in checked.diff, sysctl("vm.swappiness"), OWN.exists()) == (True, "60", False)

    for result in (CHANGED, OK):
        expect(set_sysctl(settings, sensitive=True), result)
    assert stat.S_IMODE(OWN.stat().st_mode) == 0o600
    for repair in (lambda: expect(set_sysctl(settings), CHANGED), lambda: sh(SYSTEMD_SYSCTL)):
        sh("; ".join(f"echo 1 >/proc/sys/{file}" for file in files))
        repair()
        assert [read(f"/proc/sys/{file}") for file in files] == ["10", "2", "/é %p $x;#"]

    for result in (CHANGED, OK):
        expect(set_sysctl(settings, "absent"), result)
    assert (sysctl("vm.swappiness"), OWN.exists()) == ("10", False)


@in_the_guest
def test_a_refused_sysctl_leaves_every_value_as_it_was():
    keys = ("vm.swappiness", "vm.dirty_ratio", "vm.dirty_bytes", "net.ipv4.ip_forward", "net.ipv4.conf.lo.forwarding")
    keys += ("kernel.printk", "kernel.domainname", "net.ipv4.tcp_syn_retries", "net.ipv4.conf.all.accept_redirects")
    sh("sysctl net.ipv4.conf.lo.forwarding=1 net.ipv4.conf.all.accept_redirects=0")
    before = list(map(sysctl, keys))
    for line, result in (
        ("vm.swapiness = 1", ("KernelSettingMissing", False)),
        ("vm.drop_caches = 3", REFUSED),
        ("kernel.osrelease = 7", REFUSED),
        ("net.ipv4.ip_default_ttl = 999", REFUSED),
        ("net.ipv4.tcp_syn_retries = 4 5", REFUSED),
        ("kernel.printk = 3 3 x", REFUSED),
        (f"kernel.domainname = {'a' * 70}", REFUSED),
        ("vm.dirty_ratio = 5", REFUSED),
    ):
        change = set_sysctl(f"vm.swappiness = 1\nvm.dirty_bytes = 9000000\nnet.ipv4.ip_forward = 1\n{line}")
        expect(change, result)
        after = list(map(sysctl, keys))
        assert (after, OWN.exists()) == (before, False)


@in_the_guest
def test_more_huge_pages_than_fit_are_not_taken_or_are_given_back():
    expect(set_sysctl("vm.nr_hugepages = 4"), CHANGED)
    for check in (True, False):
        expect(set_sysctl("vm.nr_hugepages = 4096", check=check), REFUSED, "needs 8184 MiB more")
        expect(set_sysfs(POOL, "4096", check=check), REFUSED, "needs 8184 MiB more")

    # With swap they seem to fit, so the kernel is asked.
    sh("fallocate -l 900M /swap; chmod 600 /swap; mkswap /swap; swapon /swap; sysctl vm.swappiness=0")
    pages = int(re.search(r"MemTotal: +(\d+)", read("/proc/meminfo"))[1]) // 2048
    expect(set_sysctl(f"vm.max_map_count = 70000\nvm.nr_hugepages = {pages}"), REFUSED, "it gave")
    expect(set_sysfs(POOL, str(pages)), REFUSED, "it gave")

    assert (read(POOL), sysctl("vm.max_map_count"), persisted("sysctl.d")) == ("4", "65530", ["vm.nr_hugepages = 4"])


@in_the_guest
def test_a_value_that_the_kernel_shows_its_own_way_converges():
    sh("modprobe zram")
    address = "2001:0db8:0001:0002:0003:0004:0005:0006"
    # The last column says whether the spelling can be known before Keel has ever written the value.
    for name, wanted, shown, known in (
        ("net.ipv6.conf.default.stable_secret", "2001:db8:1:2:3:4:5:6", address, True),
        ("net.core.flow_limit_cpu_bitmap", "00000001", "1", True),
        ("net.ipv4.ip_local_reserved_ports", "9001,8000,9000", "8000,9000-9001", True),
        ("net.ipv4.ip_local_port_range", "20000 50000", "20000\t50000", True),
        ("vm.swappiness", "0x10", "16", True),
        ("fs.pipe-max-size", "100000", "131072", False),
        ("net.ipv4.icmp_ratelimit", "1001", "1004", False),
        ("net.ipv4.tcp_allowed_congestion_control", "cubic", "cubic", True),
        ("net.ipv4.tcp_fastopen_key", "A-b-c-d", "0000000a-0000000b-0000000c-0000000d", False),
        ("/sys/class/net/eth0/queues/rx-0/rps_cpus", "00000001", "1", True),
        ("/sys/block/vda/queue/read_ahead_kb", "258", "256", False),
        ("/sys/block/zram0/disksize", "16M", "16777216", False),
        ("/sys/module/printk/parameters/time", "0", "N", True),
        ("/sys/kernel/mm/swap/vma_ra_enabled", "0", "false", True),
        (HUGE_PAGES, "never", "always madvise [never]", True),
    ):
        if name.startswith("/"):
            file, ensure = name, functools.partial(set_sysfs, name, wanted, config=f"default/{len(name)}")
        else:
            file, ensure = f"/proc/sys/{name.replace('.', '/')}", functools.partial(set_sysctl, f"{name} = {wanted}")
        for check, result in ((True, CHANGED), (False, CHANGED), (True, OK), (False, OK)):
            expect(ensure(check=check), result)
        live = read(file)
        assert live == shown

        Path("/var/lib/keel/types/kernel/values.json").unlink()
        expect(ensure(check=True), OK if known else CHANGED)


@in_the_guest
def test_a_learnt_spelling_hides_no_drift_and_stores_no_value():
    setting = "net.ipv4.tcp_fastopen_key = 5ec2e7-b-c-d"
    expect(set_sysctl(setting), CHANGED, "005ec2e7")
    assert "5ec2e7" not in read("/var/lib/keel/types/kernel/values.json")

    sh("sysctl net.ipv4.tcp_fastopen_key=1-2-3-4")

    expect(set_sysctl(setting), CHANGED)
    assert sysctl("net.ipv4.tcp_fastopen_key").startswith("005ec2e7")


@in_the_guest
def test_sysfs_refuses_what_the_kernel_does_not_take():
    before = read(HUGE_PAGES)
    expect(set_sysfs(HUGE_PAGES, "sometimes"), REFUSED, "Invalid argument")
    expect(set_sysfs("/sys/bus/pci/rescan", "1"), REFUSED, "write-only")
    expect(set_sysfs("/sys/kernel", "1"), ("KernelSettingMissing", False))
    expect(set_sysfs("/sys/../etc/hostname", "1"), ("InvalidPath", False))
    assert (read(HUGE_PAGES), read("/etc/hostname")) == (before, "vm")


@in_the_guest
def test_a_value_that_the_kernel_ignores_with_no_error_is_refused():
    clock, affinity = (
        "/sys/devices/system/clocksource/clocksource0/current_clocksource",
        "/sys/block/vda/queue/rq_affinity",
    )
    expect(set_sysfs(affinity, "2"), CHANGED)
    for path, value in ((clock, "kvm-clock"), (affinity, "3")):
        before = read(path)
        expect(set_sysfs(path, value), REFUSED, f'it gave "{before}"')
        assert read(path) == before


@in_the_guest
def test_a_read_only_file_and_a_reserve_larger_than_memory_are_refused_first_in_check_mode_too():
    reserve = sysctl("vm.min_free_kbytes")
    for check in (True, False):
        expect(set_sysfs("/sys/block/vda/size", "1", check=check), REFUSED, "read-only")
        # Only a reboot takes the first key back.
        change = set_sysctl("kernel.modules_disabled = 1\nfs.file-nr = 1 1", check=check)
        expect(change, REFUSED, "read-only")
        expect(set_sysctl("vm.min_free_kbytes = 4194304", check=check), REFUSED, "MiB more")
    assert (sysctl("kernel.modules_disabled"), sysctl("vm.min_free_kbytes")) == ("0", reserve)
    expect(set_sysctl("vm.min_free_kbytes = 32768"), CHANGED)


@in_the_guest
def test_awkward_text_reaches_the_kernel_alike_from_keel_and_from_systemd_sysctl():
    file = Path("/proc/sys/kernel/modprobe")
    for name in ("backslash-at-end", "backslashes", "quotes", "single-quoted-whole", "unicode", "jinja-comment"):
        value = AWKWARD[name].partition("\n")[0]
        expect(set_sysctl(f"kernel.modprobe = {value}"), CHANGED)
        live = file.read_text()
        sh(f"echo other >{file}; {SYSTEMD_SYSCTL} --prefix=/kernel/modprobe")
        assert live == file.read_text() == f"{value}\n"


@in_the_guest
def test_without_systemd_sysctl_conf_wins_as_procps_reads_it():
    expect(set_sysctl("vm.swappiness = 10"), CHANGED)
    sh(f"rm {SYSTEMD_SYSCTL}; echo vm.swappiness=1 >/etc/sysctl.conf; sysctl --system")
    assert sysctl("vm.swappiness") == "1"
    expect(set_sysctl("vm.swappiness = 10"), ("SysctlOverridden", False), "/etc/sysctl.conf")


@in_the_guest
def test_keel_wins_by_systemd_sysctls_order_or_names_the_file_that_does():
    for files, wins in (
        ({"/etc/sysctl.d/99-z.conf": "vm.swappiness=1"}, True),
        ({"/usr/lib/sysctl.d/zzz.conf": "-vm/swappiness=1"}, False),
        ({"/etc/sysctl.d/zzz.conf": "vm.swappiness=1\nvm.swappiness=0xa"}, True),
        ({"/etc/sysctl.d/zzz.conf": "vm.swap*=1"}, True),
        ({"/etc/sysctl.d/zzz.conf.bak": "vm.swappiness=1"}, True),
        ({"/usr/lib/sysctl.d/zzz.conf": "vm.swappiness=1", "/etc/sysctl.d/zzz.conf": ""}, True),
        ({"/etc/sysctl.conf": "vm.swappiness=1"}, True),
    ):
        for path, text in files.items():
            Path(path).write_text(f"vm.max_map_count = 70000\n{text}\n")
        Path("/proc/sys/vm/max_map_count").write_text("65530")

        change = set_sysctl("vm.swappiness = 10")

        assert (change.result[0], next(iter(files)) in change.message) == (
            (None, False) if wins else ("SysctlOverridden", True)
        )
        assert sysctl("vm.max_map_count") == "65530"
        sh(f"{SYSTEMD_SYSCTL} --prefix=/vm; rm {' '.join(files)}")
        assert (sysctl("vm.swappiness") == "10") == wins


@in_the_guest
def test_two_configs_share_a_key_only_if_they_agree():
    expect(set_sysctl("vm.swappiness = 10"), CHANGED)
    expect(set_sysctl("vm.swappiness = 20", config="a/a"), ("Conflict", False), "default/a")
    expect(set_sysctl("vm.swappiness = 0xa", config="z/z"), CHANGED)
    expect(set_sysctl("vm.swappiness = 10"), OK)
    assert sysctl("vm.swappiness") == "10"
