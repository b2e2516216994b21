"""The host's own undo leaves no unit that requires a missing one."""

import os
from datetime import timedelta

from keel.host import footprint
from keel.host.systemd import Systemd
from keel.rollback.transaction import Terms, Transaction
from tests.bed import commands, needs


def test_a_new_unit_goes_with_the_link_by_which_another_requires_it(busybox_root):
    root, unit = busybox_root, "/etc/systemd/system/mnt-a\\x20b.mount"
    (requires := root / "etc/systemd/system/kubelet.service.requires").mkdir(parents=True)
    (requires / "other.mount").symlink_to("/etc/systemd/system/other.mount")
    terms = Terms(footprint=footprint.digests(root, [unit]))
    Transaction.new(root, Systemd(root, lambda: False), root / "var/lib/keel", terms).arm(timedelta(minutes=1))
    (file := root / unit[1:]).write_text("[Install]\nRequiredBy=kubelet.service\n")
    (requires / file.name).symlink_to(unit)

    [script] = root.glob("var/lib/keel/undo/*/undo.sh")
    commands.run(needs.tool("chroot"), root, "/bin/sh", f"/{script.relative_to(root)}")

    assert (file.exists(), os.listdir(requires)) == (False, ["other.mount"])
