"""A stand-in kernel of plain files, for tests that cannot have a virtual machine. Nothing here reaches the real one.

It serves the molecule scenarios and the jobs on a host. tests/vm has the kernel types on a real kernel.

prepare(root) fits out a directory root; its modprobe needs a shell there, as in roots.busybox.
cover(host) lays the same files over a booted host's own, until it reboots. Its net.* keys stay real.
"""

import hashlib
from pathlib import Path

from tests.bed import cache, roots

RELEASE = "6.1.0-bed"
HUGE_PAGES = "/sys/kernel/mm/transparent_hugepage/enabled"
FILES = {
    "/proc/sys/kernel/osrelease": f"{RELEASE}\n",
    "/proc/sys/kernel/printk": "4\t4\t1\t7\n",
    "/proc/sys/vm/max_map_count": "65530\n",
    "/proc/sys/vm/swappiness": "60\n",
    HUGE_PAGES: "always [madvise] never\n",
    "/sys/kernel/mm/transparent_hugepage/defrag": "always defer defer+madvise [madvise] never\n",
    f"/lib/modules/{RELEASE}/modules.builtin": "kernel/fs/ext4/ext4.ko\nkernel/drivers/md/dm-mod.ko\n",
}
MODULES = ("algif_aead", "br_netfilter", "dccp", "dm_crypt", "iscsi_tcp", "nf_conntrack", "nfs", "sctp")
MODPROBE = f"""#!/bin/sh
for name; do :; done
case "$*" in
    *--resolve-alias*|*--show-depends*) exit ;;
esac
case " {" ".join(MODULES)} " in
    *" $name "*) ;;
    *) echo "modprobe: FATAL: Module $name not found in directory /lib/modules/{RELEASE}" >&2; exit 1 ;;
esac
command=$(cat /etc/modprobe.d/*.conf 2>&- | sed -n "s/^install $name //p")
[ -z "$command" ] || exec $command
mkdir -p "/sys/module/$name/parameters"
for option in $(cat /etc/modprobe.d/*.conf 2>&- | sed -n "s/^options $name //p"); do
    echo "${{option#*=}}" >"/sys/module/$name/parameters/${{option%%=*}}"
done
echo 0 >"/sys/module/$name/refcnt"
echo live >"/sys/module/$name/initstate"
"""


def base():
    """Return a cached busybox root that is prepared. Do not change it."""
    recipe = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:12]
    return cache.once(cache.directory() / f"kernel-{recipe}", lambda root: prepare(roots.busybox(root)))


def prepare(root):
    for path, text in FILES.items():
        put(root, path, text)
    (root / "sys/module").mkdir(exist_ok=True)
    _replace_modprobe(root)
    return root


def cover(host):
    files = prepare(host.root / "var/lib/bed-kernel")
    _replace_modprobe(host.root)
    inside = f"/{files.relative_to(host.root)}"
    # The host has no /sys/module to mount on, so all of /sys is covered but for the cgroups that systemd needs.
    (files / "sys/fs/cgroup").mkdir(parents=True, exist_ok=True)
    host.run("mount", "--rbind", "/sys/fs/cgroup", f"{inside}/sys/fs/cgroup")
    for path in ("/proc/sys/vm", "/sys"):
        host.run("mount", "--rbind", f"{inside}{path}", path)
    return files


def put(root, path, text, mode=0o644):
    file = root / path.lstrip("/")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.unlink(missing_ok=True)
    file.write_text(text)
    file.chmod(mode)
    return file


def load(root, name, users=0):
    """Make a module look loaded. `root` is what prepare or cover returned."""
    put(root, f"/sys/module/{name}/initstate", "live\n")
    put(root, f"/sys/module/{name}/refcnt", f"{users}\n")


def loaded(root):
    return sorted(file.parent.name for file in root.glob("sys/module/*/initstate"))


def _replace_modprobe(root):
    for directory in ("bin", "sbin", "usr/bin", "usr/sbin"):
        for program in ("modprobe", "rmmod", "modinfo"):
            (root / directory / program).unlink(missing_ok=True)
    put(root, "/usr/sbin/modprobe", MODPROBE, 0o755)
    put(root, "/usr/sbin/rmmod", '#!/bin/sh\nrm -rf "/sys/module/$1"\n', 0o755)
