"""The disks of the virtual machine. mke2fs packs each from a directory, so nothing is mounted here. Needs root."""

import hashlib
import importlib.metadata
import os
import shutil
import struct
import sys
import sysconfig
from pathlib import Path

from tests.bed import cache, commands, roots, tools

RECIPE_VERSION = 1  # Raise it when a _build function changes, to retire the cached disks.
BOOT_PACKAGES = ("linux-image-cloud-amd64", "initramfs-tools", "grub2-common", "grub-pc-bin", "qemu-guest-agent")
# SELinux is off until a boot has security=selinux. It is then permissive.
SELINUX_PACKAGES = ("selinux-policy-default", "selinux-utils", "policycoreutils")
NODE_PACKAGES = ("containerd",)  # It and the kubelet are off until tests.bed.vm_node has the guest join a cluster.
KERNEL_ARGUMENTS = (
    "console=ttyS0 quiet net.ifnames=0 "
    # These save time under emulation.
    "mitigations=off cryptomgr.notests tsc=reliable no_timer_check norandmaps nokaslr init_on_alloc=0 fsck.mode=skip"
)
# grub-install needs a block device, so the guest runs it, on a boot without GRUB.
FIRST_BOOT = """#!/bin/sh -ex
export PATH=/usr/sbin:/usr/bin
cp /usr/share/grub/default/grub /etc/default/grub
grub-install --locales= --fonts= /dev/vda
update-grub
systemd-machine-id-setup
mount -o remount,ro /
echo INSTALLED
echo b >/proc/sysrq-trigger
"""
# For speed. With /dev/log, for one, the guest agent would log every poll.
MASKED_UNITS = (
    *("modprobe@.service", "getty.target", "kmod-static-nodes.service", "systemd-logind.service"),
    *("systemd-sysusers.service", "systemd-random-seed.service", "systemd-update-utmp.service"),
    *("systemd-update-utmp-runlevel.service", "systemd-tmpfiles-setup-dev.service", "dev-mqueue.mount"),
    *("dev-hugepages.mount", "sys-kernel-debug.mount", "sys-kernel-tracing.mount", "systemd-journald-dev-log.socket"),
    *("ssh.service", "cron.service", "systemd-timesyncd.service", "selinux-autorelabel-mark.service"),
)
# The disks stay mounted in the guest, so that their pages stay cached between pods. The namespaces are those that
# containerd gives a privileged pod with hostPID and hostNetwork, and a cgroup namespace besides.
POD = """#!/bin/sh -e
flock /run sh -ec '[ -d /run/image/host ] || \
{ mount -m -o ro /dev/vdb /run/image; mount -o ro /dev/vdc /run/image/src; }'
exec unshare --mount --ipc --cgroup --propagation slave sh -ec '
cd /run/image; mount --make-unbindable .; mount --rbind / host; mount --make-private .; mount --rbind /dev dev
mount -t proc proc proc; mount -t sysfs sysfs sys; mount -t tmpfs tmp tmp; mount -t tmpfs shm dev/shm
pivot_root . .; umount -l .; cd /
exec env -i HOME=/tmp LANG=C.UTF-8 PATH=/opt/python/bin:/usr/sbin:/usr/bin sh -ec "$0"' "$1"
"""
FILES = {
    "etc/hostname": "vm\n",
    "etc/fstab": "LABEL=root / ext4 defaults 0 0\n",
    "etc/initramfs-tools/conf.d/bed": "MODULES=list\nRESUME=none\nCOMPRESSLEVEL=1\n",
    "etc/initramfs-tools/modules": "virtio_pci\nvirtio_blk\nvirtio_console\nvirtio_net\n",
    "etc/default/grub.d/50-bed.cfg": f'GRUB_CMDLINE_LINUX_DEFAULT="{KERNEL_ARGUMENTS}"\n'
    "GRUB_TIMEOUT=0\nGRUB_TERMINAL=serial\n",
    "etc/systemd/system/qemu-guest-agent.service.d/bed.conf": "[Service]\n"
    "ExecStartPre=ip link set eth0 up\nExecStartPre=ip address replace 10.96.0.15/24 dev eth0\n",
    "etc/systemd/system/systemd-udev-trigger.service.d/bed.conf": "[Service]\n"
    "ExecStart=\nExecStart=udevadm trigger --action=add -s block -s virtio-ports\n",
    "first-boot": FIRST_BOOT,
    "usr/local/bin/pod": POD,
}
_MIB = 1 << 20
_ROOT_SIZE = 3072 * _MIB


def qemu():
    """Return how every QEMU command line begins. It emulates, as a guest can hang under a nested KVM."""
    return [
        tools.find("qemu-system-x86_64"),
        *("-accel", "tcg"),
        *("-smp", "1", "-m", "1536", "-nodefaults", "-display", "none", "-global", "virtio-blk-pci.ioeventfd=off"),
    ]


def drive(path, options):
    return ["-drive", f"file={path},if=virtio,aio=io_uring,cache=unsafe,{options}"]


def guest(packages=()):
    """Return a cached disk that boots through GRUB: roots.debian(packages) with a kernel. Do not write to it."""
    recipe = (FILES, BOOT_PACKAGES, SELINUX_PACKAGES, NODE_PACKAGES, MASKED_UNITS, tools.KUBERNETES_VERSION)
    return _cached(roots.debian(packages), recipe, _build_guest)


def image():
    """Return a cached disk for the pod, with this interpreter and its libraries. It finds Keel in /src."""
    libraries = sorted(f"{each.name} {each.version}" for each in importlib.metadata.distributions(path=_libraries()))
    return _cached(roots.minimal(), (sys.version, libraries), _build_image)


def checkout(directory):
    """Return a disk, made in the directory, with the checkout's code as it is now."""
    for name in ("keel", "roles", "playbooks", "tests"):
        shutil.copytree(tools.REPOSITORY / name, directory / "src" / name)
    imported = ("keel", "tests/bed", "tests/builtin", "tests/reconcile", "tests/samples.py", "tests/vm")
    commands.run(sys.executable, "-m", "compileall", "-q", *(directory / "src" / name for name in imported))
    _pack(directory / "src", directory / "src.raw", "128M")
    return directory / "src.raw"


def _libraries():
    return [sysconfig.get_path("purelib")]


def _cached(base, recipe, build):
    def in_a_copy(directory):
        directory.mkdir()
        commands.run("cp", "-aT", base, directory / "root")
        build(directory / "root", directory / "disk")
        shutil.rmtree(directory / "root")

    digest = hashlib.sha256(repr((RECIPE_VERSION, base.name, recipe)).encode()).hexdigest()
    return cache.once(cache.directory() / f"vm-{digest[:12]}", in_a_copy) / "disk"


def _pack(root, disk, size, *options):
    commands.run(tools.find("mke2fs"), "-qF", "-t", "ext4", "-d", root, *options, disk, size, timeout=1800)


def _build_guest(root, disk):
    for name, text in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
        (root / name).chmod(0o755 if text.startswith("#!") else 0o644)
    roots.add_packages(root, (*BOOT_PACKAGES, *SELINUX_PACKAGES, *NODE_PACKAGES))
    shutil.copy(tools.find("kubelet"), root / "usr/local/bin/kubelet")
    _choose_units(root)
    contexts = "/etc/selinux/default/contexts/files/file_contexts"
    roots.run_inside(root, "setfiles", "-F", "-e", "/proc", contexts, "/")

    partition = struct.pack("<B3xB3xII", 0x80, 0x83, _MIB // 512, _ROOT_SIZE // 512)  # Bootable, Linux.
    disk.write_bytes(bytes(446) + partition.ljust(64, b"\0") + b"\x55\xaa")
    os.truncate(disk, _MIB + _ROOT_SIZE)
    _pack(root, disk, f"{_ROOT_SIZE // _MIB}M", "-L", "root", "-E", f"offset={_MIB},nodiscard")
    console = commands.run(
        *(*qemu(), *drive(disk, "format=raw"), "-no-reboot", "-serial", "stdio"),
        *("-kernel", *root.glob("boot/vmlinuz-*"), "-initrd", *root.glob("boot/initrd.img-*")),
        *("-append", f"{KERNEL_ARGUMENTS} root=/dev/vda1 rw init=/first-boot panic=-1"),
        timeout=1800,
    ).stdout
    if "\nINSTALLED" not in console:
        raise RuntimeError(f"The first boot failed:\n{console[-5000:]}")


def _choose_units(root):
    systemd = root / "etc/systemd"
    for unit in ("systemd-sysctl.service", "systemd-modules-load.service"):  # This kernel is the guest's own.
        (systemd / "system" / unit).unlink()
    (systemd / "system/multi-user.target.wants/containerd.service").unlink()
    for unit in MASKED_UNITS:
        (systemd / "system" / unit).symlink_to("/dev/null")
    (systemd / "system-generators").mkdir(exist_ok=True)
    for generator in root.glob("usr/lib/systemd/system-generators/*"):
        if generator.name not in ("systemd-fstab-generator", "systemd-debug-generator"):
            (systemd / "system-generators" / generator.name).symlink_to("/dev/null")
    (root / "var/log/journal").mkdir(exist_ok=True)


def _build_image(root, disk):
    if Path(sys.base_prefix) == Path("/usr"):
        raise tools.MissingError("a virtual environment on a Python outside /usr, such as `make setup` makes")
    prefix = root / "opt/python"
    libraries = prefix / Path(*_libraries()).relative_to(sys.prefix)
    commands.run("mkdir", "-p", root / "host", root / "src", root / "opt")
    commands.run("cp", "-aT", sys.base_prefix, prefix)
    shutil.rmtree(libraries, ignore_errors=True)
    commands.run("cp", "-aT", *_libraries(), libraries)
    next(libraries.glob("*keel*.pth")).write_text("/src\n")
    for program in (Path(sys.prefix, "bin/keel"), *Path(sys.prefix).glob("bin/ansible*")):
        commands.run("sed", "-i", "1c#!/opt/python/bin/python3", shutil.copy(program, prefix / "bin"))
    # The disk is read-only, so what has no bytecode would be compiled at each start.
    commands.run(sys.executable, "-m", "compileall", "-qx", "/(site-packages|tests?)/", libraries.parent, check=False)
    _pack(root, disk, "2G")
