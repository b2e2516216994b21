"""On a host with a running systemd. Its /proc is made to say that GRUB has booted it; tests/vm has real boots."""

import sys

import pytest

from keel.boot import custom
from tests import samples
from tests.bed import commands, host, needs
from tests.builtin import inside, reverting
from tests.builtin.package_upgrade import hosts
from tests.builtin.package_upgrade.hosts import NEW_KERNEL, OLD_KERNEL

pytestmark = pytest.mark.slow

# Like update-grub, it makes the newest kernel the default. It also notes whether the pin was there before that.
UPDATE_GRUB = r"""#!/bin/sh
grep -qs keel-good /boot/grub/custom.cfg && touch /srv/was-pinned
{
  echo 'set default="0"'
  for release in $(ls /boot | sed -n 's/^vmlinuz-//p' | sort -rV); do
    printf 'menuentry %s {\n linux /boot/vmlinuz-%s ro\n initrd /boot/initrd.img-%s\n}\n' $release $release $release
  done
  echo 'if [ -f ${config_directory}/custom.cfg ]; then source ${config_directory}/custom.cfg; fi'
} >"${2:-/boot/grub/grub.cfg}"
"""
AS_A_MACHINE = f"""
rm /run/systemd/container; mkdir -p /boot/grub; update-grub
echo {OLD_KERNEL} >/srv/running; mount --bind /srv/running /proc/sys/kernel/osrelease
echo BOOT_IMAGE=/boot/vmlinuz-{OLD_KERNEL} ro >/srv/cmdline; mount --bind /srv/cmdline /proc/cmdline
"""


@pytest.fixture
def node(debian_root):
    with needs.skip_if_missing():
        base = hosts.root("apt")
    with host.running(base) as booted:
        yield booted


def test_a_kernel_is_installed_under_a_pin_and_once_it_has_failed_only_another_is_tried(node):
    for program in ("update-grub", "grub-mkconfig"):
        hosts.put(node.root / "usr/sbin" / program, UPDATE_GRUB, 0o755)
    hosts.put(
        node.root / "etc/apt/apt.conf.d/99grub", "DPkg::Pre-Invoke {update-grub;}; DPkg::Post-Invoke {update-grub;};"
    )
    node.run("sh", "-ec", AS_A_MACHINE)

    def trial(call):
        code = f"import pathlib; from keel.boot.trial import Trial; print(Trial(pathlib.Path('/host')).{call})"
        return commands.run(*node.pod(sys.executable, "-c", code)).stdout.strip()

    def requests(**params):
        done = call("", **{"trial": True, "may_reboot": True, "exclude": ["keel-*"]} | params)
        assert done.reason is None, done.message
        return {name: each["trial"] for name, each in done.reboots.items()}, " ".join(done.notices)

    with inside.calling(node.pod(*hosts.COMMAND, "/host")) as call:
        assert requests(dry=True, prepares=True)[0] == {f"kernel:{NEW_KERNEL}": True}
        assert not custom.block(node.root)
        assert requests()[0] == requests(upgrade="none")[0] == {f"kernel:{NEW_KERNEL}": True}
        assert (node.root / "srv/was-pinned").exists()

    trial("arm(60)")
    custom.set_flag(node.root, "")  # As if GRUB had chosen the trial, and the host were back on the old kernel.
    node.reboot()
    node.run("sh", "-ec", AS_A_MACHINE)
    with inside.calling(node.pod(*hosts.COMMAND, "/host")) as call:
        assert (trial("state()"), requests(upgrade="none")[0]) == ("fell_back", {})
        trial("restore()")
        asked, said = requests(upgrade="none")
        assert (asked, f"{NEW_KERNEL} has failed" in said) == ({}, True)

        node.run("sh", "-ec", "touch /boot/vmlinuz-6.1.0-11-cloud /boot/initrd.img-6.1.0-11-cloud; update-grub")
        assert requests(upgrade="none", trial=False)[0] == {}  # The pin would win.
        assert requests(upgrade="none")[0] == {"kernel:6.1.0-11-cloud": True}


def test_the_role_upgrades_in_its_own_unit_with_needrestart_off_and_a_revert_says_what_stays(node):
    config = samples.nodeconfig("updates", type="package_upgrade", params={"exclude": "keel-[!d]*"}, disruption="Drain")
    with reverting.passes_in(node) as keel:
        done = keel("apply", config)
        assert done.changes, done.message
        seen = (node.root / "srv/script-saw").read_text()
        assert ("NEEDRESTART_SUSPEND=1\n" in seen, "keel-package.service" in seen) == (True, True)
        upgraded = hosts.versions(node.root, "apt")
        assert "package_upgrade" in keel("revert", config).message
    assert (hosts.versions(node.root, "apt"), upgraded["keel-demo"]) == (upgraded, "2.0")
