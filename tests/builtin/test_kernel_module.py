"""tests/vm has the rest, with real modules."""

import time

import pytest

from tests.bed import commands, janitor, kernel, needs, roots
from tests.builtin.kernel_support import AWKWARD, persisted, set_module


def test_awkward_text_is_written_exactly_or_refused(busybox_root):
    kernel.load(root := kernel.prepare(busybox_root), "sctp")
    for name, text in AWKWARD.items():
        option = f'label="{text.rstrip()}"'
        if set_module(root, "sctp", option).result == ("InvalidParam", False):
            assert not text.rstrip().isprintable() or set(text) & set('"\\'), name
        else:
            assert persisted(root, "modprobe.d") == [f"options sctp {option}"], name


def test_a_block_is_refused_where_modprobe_is_busyboxs(busybox_root):
    change = set_module(busybox_root, "sctp", state="blocked")
    assert (change.result, "kmod" in change.message) == (("HostCommandMissing", False), True)


def test_a_module_in_use_asks_for_a_reboot_unless_the_node_has_booted_with_its_block(busybox_root):
    kernel.load(root := kernel.prepare(busybox_root), "sctp", users=1)
    for check, changed in ((True, True), (False, True), (True, False)):
        change = set_module(root, "sctp", state="blocked", check=check)
        assert (list(change.reboots), change.changed) == (["kernel_module:default/a"], changed)

    kernel.put(root, "/proc/stat", f"btime {int(time.time()) + 60}\n")
    change = set_module(root, "sctp", state="blocked")
    assert (change.result, change.reboots) == (("RebootRequired", False), {})


def test_an_option_asks_for_a_reboot_unless_the_module_would_not_load_again(busybox_root):
    kernel.load(root := kernel.prepare(busybox_root), "sctp")
    kernel.put(root, "/sys/module/sctp/parameters/size", "1\n", 0o444)
    assert list(set_module(root, "sctp", "size=2").reboots) == ["kernel_module:default/a"]

    kernel.put(root, "/usr/sbin/modprobe", '#!/bin/sh\necho "FATAL: Module sctp not found" >&2; exit 1\n', 0o755)
    change = set_module(root, "sctp", "size=2")
    assert (change.result, change.reboots) == (("RebootRequired", False), {})


@pytest.fixture
def dracut_root():
    needs.root()
    with needs.skip_if_missing(), janitor.Janitor() as cleaner:
        yield roots.writable_copy(roots.debian(["dracut-core"]), cleaner)


@pytest.mark.slow
def test_an_initramfs_of_dracut_is_named_until_it_has_the_block(dracut_root):
    root, image = dracut_root, f"/boot/initramfs-{kernel.RELEASE}.img"
    module = f"lib/modules/{kernel.RELEASE}/kernel/sctp.ko"
    kernel.put(root, "/proc/sys/kernel/osrelease", kernel.RELEASE)
    kernel.put(root, module, "")

    def pack():
        commands.run("chroot", root, "sh", "-ec", f"find {module} etc/modprobe.d | cpio -oH newc | gzip >{image}")

    pack()
    assert set_module(root, "dccp", state="blocked", config="default/b").warnings == []
    assert f"dracut --force --kver {kernel.RELEASE}" in set_module(root, "sctp", state="blocked").warnings[0]
    kernel.load(root, "sctp", users=1)
    assert set_module(root, "sctp", state="blocked").result == ("InitramfsNotRebuilt", False)

    pack()
    assert set_module(root, "sctp", state="blocked").result == ("RebootRequired", False)


def test_a_list_is_loaded_persisted_and_blocked_as_a_whole(busybox_root):
    root, names = kernel.prepare(busybox_root), ["sctp", "br-netfilter", "ext4", "br_netfilter"]
    assert set_module(root, names, "size=1").result == ("InvalidParam", False)
    assert (set_module(root, names, check=True).diff.count("+loaded"), kernel.loaded(root)) == (2, [])
    assert [set_module(root, names).result for _ in range(2)] == [(None, True), (None, False)]
    assert kernel.loaded(root) == ["br_netfilter", "sctp"]
    assert persisted(root, "modules-load.d") == ["sctp", "br_netfilter", "ext4"]
    assert set_module(root, ["dccp", "sctp"], state="blocked", config="default/b").result == ("Conflict", False)
    assert set_module(root, names, state="blocked").result == ("ModuleBuiltIn", False)

    assert set_module(root, names[:2], state="blocked").result == (None, True)
    assert (kernel.loaded(root), persisted(root, "modules-load.d")) == ([], [])
    assert {"blacklist sctp", "blacklist br_netfilter"} <= set(persisted(root, "modprobe.d"))
