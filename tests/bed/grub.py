"""A host with Debian's own grub-mkconfig, but with no disk and no kernel. Its /proc is plain files. Needs root.

`Host.reboot` stands in for GRUB. tests/vm/ has the real one.
"""

import re
import shlex
import uuid

from tests.bed import commands, roots

OLD, NEW = "6.1.0-10-amd64", "6.1.0-11-amd64"
_PROBE = """#!/bin/sh
case "$*" in
*target=device*) echo /dev/vda1 ;;
*target=fs_uuid*) echo 11111111-2222-3333-4444-555555555555 ;;
*target=fs*) echo ext2 ;;
*target=partmap*) echo msdos ;;
*target=abstraction*) [ ! -e /etc/abstraction ] || cat /etc/abstraction ;;
esac
"""
_RELATIVE = '#!/bin/sh\nif [ -e /etc/separate-boot ]; then echo "${1#/boot}"; else echo "$1"; fi\n'
_FILES = {
    "usr/sbin/grub-probe": _PROBE,
    "usr/bin/grub-mkrelpath": _RELATIVE,
    "etc/default/grub": 'GRUB_CMDLINE_LINUX_DEFAULT="quiet"\nGRUB_CMDLINE_LINUX="console=tty0"\n',
    "proc/1/comm": "systemd\n",
    "proc/self/status": "",
    "run/systemd/system/.keep": "",
    "boot/grub/grubenv": "# GRUB Environment Block\n".ljust(1024, "#"),
}
_generated = {}


def base():
    return roots.minimal(("grub2-common",))


def booted(cleaner, files=None):
    """Return a Host that runs the kernel OLD. The files, by path, are there before its first update-grub."""
    host = Host(roots.writable_copy(base(), cleaner))
    for script in (host.root / "etc/grub.d").iterdir():
        if script.name not in ("00_header", "10_linux", "40_custom", "41_custom"):  # For speed.
            script.unlink()
    host.install_kernel(OLD)
    for path, text in (_FILES | (files or {})).items():
        host.write(path, text)
    (host.root / "proc/1/root").symlink_to("../..")
    (host.root / "proc/1/ns").mkdir()
    for name in ("cgroup", "ipc", "net", "time", "uts", "mnt"):  # So that entering it is only a chroot.
        (host.root / "proc/1/ns" / name).symlink_to(f"/proc/self/ns/{name}")
    if (key := repr(files)) not in _generated:
        host.update_grub()
        _generated[key] = host.read("boot/grub/grub.cfg")
    host.write("boot/grub/grub.cfg", _generated[key])
    host.reboot()
    return host


class Host:
    def __init__(self, root):
        self.root = root

    def write(self, path, text):
        file = self.root / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.unlink(missing_ok=True)
        file.write_text(text)
        file.chmod(0o755 if text.startswith("#!") else 0o644)

    def read(self, path):
        file = self.root / path.lstrip("/")
        return file.read_text() if file.exists() else None

    def run(self, *argv):
        return commands.run("chroot", self.root, *argv, env={"PATH": roots.HOST_PATH}).stdout

    def update_grub(self):
        self.run("update-grub")

    def install_kernel(self, release):
        self.write(f"boot/vmlinuz-{release}", f"kernel {release}")
        self.write(f"boot/initrd.img-{release}", f"initrd {release}")

    def files(self):
        """Return all that decides what boots, and Keel's records of it."""
        tops = ("boot", "etc/default", "etc/systemd/system", "var/lib/keel/boot", "var/lib/keel/types")
        found = (path for top in tops for path in (self.root / top).rglob("*"))
        return {str(path.relative_to(self.root)): path.read_bytes() for path in found if path.is_file()}

    @property
    def arguments(self):
        """Those of this boot, after the image, root= and ro."""
        return " ".join(self.read("proc/cmdline").split()[3:])

    def reboot(self, *, can_save=True):
        """Boot Keel's default or else the first entry, and return `keel-trial`, `keel-good` or `stock`."""
        custom, flag = self.read("boot/grub/custom.cfg") or "", self.read("boot/grub/keel.env") or ""
        chosen = "keel-good" if "set default=keel-good" in custom else "stock"
        armed = re.search(r'"\$keel_trial" = "(\w+)"', custom)
        if armed and can_save and f"keel_trial={armed[1]}\n" in flag:
            self.write("boot/grub/keel.env", flag.replace(armed[1], "").ljust(1024, "#"))
            chosen = "keel-trial"
        text = self.read("boot/grub/grub.cfg") if chosen == "stock" else custom.partition(f"--id {chosen}")[2]
        linux, initrds = (
            shlex.split(re.search(rf"^\s*(?:if )?{command}\s(.*?)(; then.*)?$", text, re.MULTILINE)[1])
            for command in ("linux", "initrd")
        )
        kernel, *rest = (self.read(f"boot{path.removeprefix('/boot')}") for path in (linux[0], *initrds))
        assert kernel, f"{chosen} does not boot"
        assert all(rest), f"{chosen} does not boot"
        words = (re.sub(r"""[\\'"]""", r"\\\g<0>", word) for word in linux)
        self.write("proc/cmdline", "BOOT_IMAGE=" + " ".join(f'"{w}"' if " " in w else w for w in words) + "\n")
        panic = ("10", "1") if chosen == "keel-trial" else ("0", "0")
        values = {"osrelease": kernel.split()[1], "random/boot_id": uuid.uuid4()}
        for name, value in (values | dict(zip(("panic", "panic_on_oops"), panic, strict=True))).items():
            self.write(f"proc/sys/kernel/{name}", f"{value}\n")
        return chosen
