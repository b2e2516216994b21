"""tests/vm has the rest, with real modules."""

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
