"""The type mount on real disks. A boot is slow, so these steps go around one of test_kernel_configs.py."""

import time
from pathlib import Path

from keel.builtin import mount
from keel.builtin.shared.report import Report
from keel.errors import KeelError
from tests.vm.kernel_guest import CHANGED, OK, sh

DATA = "/mnt/data disk"
# It stands for a kubelet, and starts as early as a service can.
KUBELET = f"""[Unit]
DefaultDependencies=no
[Service]
Type=oneshot
ExecStart=cp "{DATA}/file" /run/seen
[Install]
WantedBy=multi-user.target
"""


def ensure(path, what, options="", fstype=""):
    report = Report()
    try:
        mount.ensure(report, path=path, what=what, fstype=fstype, options=options, state="present")
    except KeelError as error:
        return error.reason, report.changed
    return None, report.changed


def before_the_boot():
    began = time.monotonic()
    assert ensure(DATA, "/dev/vdz") == ("MountSourceMissing", False)
    assert ensure(DATA, "/dev/vdd") == ("NoFileSystem", False)
    assert ensure(DATA, "/dev/vda") == ("NoFileSystem", False)
    assert time.monotonic() - began < 45  # systemd would take 90 s for the first.
    assert sh("ls -A /mnt; ls /etc/systemd/system | grep mnt- || :; cmp -n 1000000 /dev/vdd /dev/zero") == ""

    sh("mkfs.ext4 -qL 'my data' /dev/vdd")
    assert ensure(DATA, "LABEL=my data", fstype="xfs") == ("InvalidParam", False)
    assert ensure(DATA, f"UUID={sh('blkid -po value -s UUID /dev/vdd')}", "nodev") == CHANGED
    sh(f"echo kept >'{DATA}/file'")

    assert ensure("/mnt/huge", "hugetlbfs", "mode=0700") == CHANGED
    assert ensure("/mnt/huge", "hugetlbfs", "mode=0750") == CHANGED  # It ignores a remount.
    assert sh("stat -c %a /mnt/huge") == "750"
    assert ensure("/sys/fs/bpf", "bpffs", fstype="bpf") == OK

    # No boot brings a loop device back. The test does not wait 90 s for systemd to give it up.
    loop = sh("modprobe loop; truncate -s 4M /tmp/disk; mkfs.ext4 -q /tmp/disk; losetup --find --show /tmp/disk")
    (dropins := Path(f"/etc/systemd/system/dev-{Path(loop).name}.device.d")).mkdir()
    (dropins / "brief.conf").write_text("[Unit]\nJobRunningTimeoutSec=1\n")
    Path("/etc/systemd/system/k3s.service").write_text(KUBELET)
    sh("systemctl enable --no-reload k3s")
    assert ensure("/mnt/gone", loop) == CHANGED
    sh("sync")


def check_after_the_boot(vm):
    options, seen, gone, target, awaited = vm.output(
        f"findmnt -no VFS-OPTIONS -S /dev/vdd -M '{DATA}'; cat /run/seen\n"
        "systemctl is-active mnt-gone.mount multi-user.target; systemctl show -p After local-fs.target"
    ).split("\n")
    assert (options, seen, gone, target) == ("rw,noatime", "kept", "inactive", "active")
    assert ("mnt-gone" in awaited, "mnt-huge" in awaited) == (False, True)
