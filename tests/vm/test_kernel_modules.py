"""kernel_module, judged by the kernel, the guest's modprobe and its next boot."""

import ctypes
import os
import stat
from pathlib import Path

from tests.vm import kernel_guest
from tests.vm.kernel_guest import CHANGED, OK, expect, in_the_guest, loaded, persisted, read, set_module, sh

REBOOT = ("RebootRequired", True)


def state(name):
    return name in loaded(), persisted("modules-load.d"), persisted("modprobe.d")


def image():
    return next(Path("/boot").glob("initrd.img-*"))


def put(name, text):
    Path("/etc/modprobe.d", name).write_text(f"{text}\n")


@in_the_guest
def test_each_state_is_checked_reached_and_kept_with_no_new_initramfs():
    built = image().stat().st_mtime_ns
    expected = {
        "present": (True, ["dummy"], []),
        "blocked": (False, [], ["blacklist dummy", "install dummy /bin/false"]),
        "absent": (False, [], []),
    }
    for wanted in ("present", "blocked", "present", "absent", "blocked", "absent"):
        before = state("dummy")
        checked = expect(set_module("dummy", state=wanted, check=True), CHANGED)
        assert (bool(checked.diff), state("dummy")) == (True, before)
        for result in (CHANGED, OK):
            expect(set_module("dummy", state=wanted), result)
        assert state("dummy") == expected[wanted]
    assert (list(Path("/etc/modprobe.d").glob("*keel*")), image().stat().st_mtime_ns) == ([], built)


@in_the_guest
def test_a_block_holds_against_a_softdep_an_alias_and_another_files_install_line():
    put("10-site.conf", "install brd /sbin/modprobe --ignore-install brd\nsoftdep nb* pre: crc16\nalias disk brd")
    put("20-hardening.conf", "install dccp /bin/true\nalias sctp off")
    assert "softdep" in sh("modinfo libcrc32c")
    for name, requests in (
        ("libcrc32c", "libcrc32c nf_conntrack"),
        ("brd", "brd disk block-major-1-0"),
        ("nbd", "nbd"),
        ("dccp", "dccp"),
        ("sctp", "sctp net-pf-2-proto-132"),
    ):
        expect(set_module(name, state="blocked", config=f"default/{name}"), CHANGED)
        sh(f"for each in {requests}; do modprobe $each || :; done")
        assert name not in loaded()
        expect(set_module(name, state="blocked", config=f"default/{name}"), OK)

    put("00-a.conf", "softdep dummy pre: crc16")
    for check in (True, False):
        expect(set_module("dummy", state="blocked", check=check), ("ModuleOverridden", False), "00-a.conf")
    assert not list(Path("/etc/modprobe.d").glob("*default_a.conf"))


@in_the_guest
def test_a_block_of_an_earlier_release_is_added_to_only_if_it_fails_and_restarts_nothing():
    for name, result in (("dummy", OK), ("libcrc32c", CHANGED)):
        header = f"# Keel writes this file for the NodeConfig default/{name}."
        put(f"zz-keel-default_{name}.conf", f"{header}\nblacklist {name}\ninstall {name} /bin/false")
        assert not expect(set_module(name, state="blocked", config=f"default/{name}"), result).needs_restart
        sh(f"modprobe {name}", check=False)
        assert name not in loaded()


@in_the_guest
def test_what_cannot_work_is_refused_first_in_check_mode_too():
    put("hardening.conf", "install dccp /bin/true")
    put("zzz.conf", "options virtio_net csum=1")
    before = loaded()
    for name, options, wanted, reason, said in (
        ("sctq", "", "present", "ModprobeFailed", "not found"),
        ("dccp", "", "present", "ModprobeFailed", "/bin/true"),
        ("rtnl-link-dummy", "", "present", "InvalidParam", "alias of dummy"),
        ("rtnl-link-dummy", "", "blocked", "InvalidParam", "alias of dummy"),
        ("virtio_net", "csum=0", "present", "ModuleOverridden", "zzz.conf"),
        ("virtio_blk", "queue_depth=deep", "present", "InvalidParam", "number"),
        ("virtio_blk", "", "blocked", "ModuleNeededToBoot", "mount /"),
        ("virtio_ring", "", "blocked", "ModuleNeededToBoot", "mount /"),
        ("virtio_blk", "", "absent", "ModprobeFailed", "in use"),
        ("tcp_cubic", "", "blocked", "ModuleBuiltIn", ""),
        ("tcp_cubic", "bic_scale=40", "present", "ModuleBuiltIn", "command line"),
    ):
        for check in (True, False):
            expect(set_module(name, options, wanted, check=check), (reason, False), said)
    assert (loaded(), list(Path("/etc").glob("mod*.d/*keel*"))) == (before, [])
    expect(set_module("tcp_cubic"), CHANGED)


@in_the_guest
def test_a_module_that_does_not_load_leaves_the_old_files():
    expect(set_module("dummy", "numdummies=1"), CHANGED, "cannot check")
    before = state("nbd")
    expect(set_module("nbd", "max_part=100000"), ("ModprobeFailed", False), "Invalid argument")
    assert state("nbd") == before


@in_the_guest
def test_only_the_named_module_is_unloaded():
    sh("modprobe ip_vs")
    before = loaded()
    expect(set_module("nf_conntrack", state="absent"), ("ModprobeFailed", False), "in use")
    expect(set_module("ip_vs", state="absent"), CHANGED)
    assert loaded() == before - {"ip_vs"} >= {"nf_conntrack"}


@in_the_guest
def test_a_block_and_a_module_that_needs_the_blocked_one_are_refused_in_either_order():
    expect(set_module("nf_conntrack", state="blocked", config="default/b"), CHANGED)
    for check in (True, False):
        expect(set_module("ip_vs", check=check), ("Conflict", False), "default/b blocks nf_conntrack")
    expect(set_module("nf_conntrack", state="absent", config="default/b"), CHANGED)

    put("hardening.conf", "install nf_conntrack /bin/true")
    for check in (True, False):
        expect(set_module("ip_vs", check=check), ("ModprobeFailed", False), "needs nf_conntrack")
    sh("modprobe --ignore-install nf_conntrack")
    expect(set_module("ip_vs"), CHANGED)
    expect(set_module("ip_vs"), OK, "will not load at boot")

    for check in (True, False):
        change = set_module("nf_conntrack", state="blocked", config="default/b", check=check)
        expect(change, ("Conflict", False), "default/a loads ip_vs")
    assert persisted("modprobe.d") == []


@in_the_guest
def test_the_driver_of_a_mount_that_the_boot_waits_for_cannot_be_blocked():
    sh("modprobe binfmt_misc; mount -m -t binfmt_misc none /srv/data")
    fstab = read("/etc/fstab")
    for line, result in (
        ("none /srv/data/ binfmt_misc", ("ModuleNeededToBoot", False)),
        ("none /srv/data binfmt_misc defaults,nofail 0 0", REBOOT),
    ):
        Path("/etc/fstab").write_text(f"{fstab}\n{line}\n")
        expect(set_module("binfmt_misc", state="blocked"), result)


@in_the_guest
def test_a_block_copes_with_a_megabyte_of_mounts_and_odd_names():
    os.unshare(os.CLONE_NEWNS)  # systemd would read them all again after each one.
    sh("mount --make-rprivate /")
    (place := Path("/run", *["d" * 250] * 15, "a\u2028b")).mkdir(parents=True)
    mount = ctypes.CDLL(None).mount
    for _ in range(300):
        assert mount(b"", bytes(place), b"ramfs", 0, None) == 0
    assert len(Path("/proc/mounts").read_bytes()) > 1 << 20
    expect(set_module("dummy", state="blocked"), CHANGED)


@in_the_guest
def test_a_built_in_modules_option_converges_once_the_command_line_has_it():
    # The kernel has 41, as if it had rounded 40.
    expect(set_module("tcp_cubic", "bic_scale=40"), ("ModuleBuiltIn", False), "command line")
    sh("echo quiet tcp_cubic.bic_scale=40 >/run/cmdline; mount --bind /run/cmdline /proc/cmdline")
    for result in (CHANGED, OK):
        expect(set_module("tcp_cubic", "bic_scale=40"), result, '"41"')


@in_the_guest
def test_awkward_options_reach_the_kernel_as_written_and_an_unknown_one_is_named():
    options = """numdummies=0 label="a  #b; 'c' $HOME é" empty= flag"""
    change = expect(set_module("dummy", options), CHANGED, "dummy has no option label")
    assert "has no option numdummies" not in " ".join(change.warnings)
    assert sh("modprobe --show-depends dummy").endswith(f" {options}")
    assert "unknown parameter 'label' ignored" in sh("dmesg")


@in_the_guest
def test_options_that_the_kernel_rounds_converge_and_never_cost_a_reload():
    hashsize = "/sys/module/nf_conntrack/parameters/hashsize"
    for options, result, shown in (("hashsize=1000", CHANGED, "1024"), ("hashsize=2000", CHANGED, "2048")):
        expect(set_module("nf-conntrack", options, config="default/b"), result)
        expect(set_module("nf_conntrack", options, config="default/b"), OK)
        assert read(hashsize) == shown
    expect(set_module("nf_conntrack", "hashsize=0", config="default/b"), ("KernelValueRefused", False))
    expect(set_module("nf_conntrack", "hashsize=4096", config="other/c"), ("Conflict", False), "default/b")
    expect(set_module("nf_conntrack", state="blocked", config="other/c"), ("Conflict", False), "default/b")
    assert (read(hashsize), persisted("modprobe.d")) == ("2048", ["options nf_conntrack hashsize=2000"])

    for check, result in ((False, CHANGED), (True, OK), (False, OK)):
        expect(set_module("nbd", "nbds_max=1 max_part=8", check=check), result)
    assert read("/sys/module/nbd/parameters/max_part") == "15"

    # 15 could be 10 rounded up, but this module was not loaded with 10.
    for result in (REBOOT, ("RebootRequired", False)):
        expect(set_module("nbd", "nbds_max=1 max_part=10"), result)
    sh("rmmod nbd; modprobe nbd")
    expect(set_module("nbd", "nbds_max=1 max_part=10"), OK)
    sh("rmmod nbd; modprobe nbd max_part=16")
    expect(set_module("nbd", "nbds_max=1 max_part=10"), ("RebootRequired", False))


@in_the_guest
def test_an_initramfs_that_cannot_be_rebuilt_stays_whole():
    before, settings = image().read_bytes(), Path("/etc/initramfs-tools/update-initramfs.conf")
    settings.write_text("update_initramfs=no\n")
    expect(set_module("virtio_blk", "queue_depth=64"), ("InitramfsNotRebuilt", True), "update_initramfs=no")

    settings.write_text("")
    Path("/etc/initramfs-tools/modules").write_text("")
    expect(set_module("virtio_blk", "queue_depth=64"), ("InitramfsNotRebuilt", False), "needs to boot")

    Path("/etc/initramfs-tools/conf.d/broken").write_text("echo out of order >&2; exit 1\n")
    expect(set_module("virtio_blk", "queue_depth=64"), ("InitramfsNotRebuilt", False), "out of order")
    assert (image().read_bytes() == before, list(Path("/boot").glob(".keel*"))) == (True, [])


def before_the_boot():
    built = image().stat().st_mtime_ns
    hook = Path("/etc/initramfs/post-update.d/loader")
    sh(f"mkdir -p {hook.parent}; printf '#!/bin/sh\\necho $2 >>/run/copied' >{hook}; chmod +x {hook}")
    checked = expect(set_module("virtio_blk", "queue_depth=64", check=True), REBOOT)
    assert (f"rebuild {image()}" in checked.diff, image().stat().st_mtime_ns) == (True, built)

    # As an earlier release left it. One rebuild then serves both modules.
    put(
        "zz-keel-default_b.conf",
        "# Keel writes this file for the NodeConfig default/b.\nblacklist virtio_net\ninstall virtio_net /bin/false",
    )
    for result in (REBOOT, ("RebootRequired", False)):
        expect(set_module("virtio_blk", "queue_depth=64", sensitive=True), result)
    expect(set_module("virtio_net", state="blocked", config="default/b"), CHANGED)
    assert (read("/run/copied"), stat.S_IMODE(image().stat().st_mode)) == (str(image()), 0o600)

    sh("modprobe nbd nbds_max=1")
    expect(set_module("nbd", "nbds_max=1 max_part=8", config="default/c"), REBOOT)


def after_the_boot():
    assert (read("/sys/module/virtio_blk/parameters/queue_depth"), "virtio_net" in loaded()) == ("64", False)
    assert read("/sys/module/nbd/parameters/max_part") == "15"
    for _ in range(2):
        expect(set_module("virtio_blk", "queue_depth=64"), OK)
        expect(set_module("virtio_net", state="blocked", config="default/b"), OK)
        expect(set_module("nbd", "nbds_max=1 max_part=8", config="default/c"), OK)
        sh("rm -r /var/lib/keel/types")  # The files are older than the boot, which shows as much.


def test_options_and_a_block_reach_modules_that_the_initramfs_loads(vm):
    vm.run("rm /etc/systemd/system/qemu-guest-agent.service.d/bed.conf; sync")  # It needs the network's driver.
    kernel_guest.call(vm, before_the_boot)
    vm.power_cycle()
    kernel_guest.call(vm, after_the_boot)


@in_the_guest
def test_a_list_is_unloaded_users_first():
    names = ["ip_vs", "ip_vs_rr"]
    expect(set_module(names), CHANGED)
    assert set(names) <= loaded()
    expect(set_module(names, state="absent", check=True), CHANGED)
    expect(set_module(names, state="absent"), CHANGED)
    assert not set(names) & loaded()
