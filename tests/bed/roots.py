"""Root file systems for hosts. None has Python. Needs root."""

import hashlib
import os
import platform
import shutil
import stat

from tests.bed import cache, commands, janitor, tools

BASE_PACKAGES = ("systemd", "systemd-sysv", "dbus", "iproute2", "procps")
# What Debian's cloud image has besides, less all that needs Python and the network's own daemons.
CLOUD_PACKAGES = (
    *("apt-utils", "ca-certificates", "cron", "curl", "iptables", "kmod", "less", "libpam-systemd", "logrotate"),
    *("netbase", "openssh-server", "psmisc", "sudo", "systemd-timesyncd", "udev", "xz-utils", "zstd"),
)
MASKED_UNITS = (
    # The kernel is shared: a boot must not set sysctls, load modules or register binary formats.
    "systemd-sysctl.service",
    "systemd-modules-load.service",
    "systemd-binfmt.service",
    "systemd-pstore.service",
    # Nothing but the test may change a host.
    "apt-daily.timer",
    "apt-daily-upgrade.timer",
    "dpkg-db-backup.timer",
    "e2scrub_all.timer",
    "e2scrub_reap.service",
    "fstrim.timer",
    "logrotate.timer",
    "systemd-tmpfiles-clean.timer",
    "console-getty.service",
)
RECIPE_VERSION = 1  # Raise it when _bootstrap changes, to retire the cached roots.
HOST_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# What the command mounts or starts ends with it.
ISOLATED = ("unshare", "--mount", "--pid", "--fork", "--kill-child")


def debian(packages=()):
    """Return a cached, bootable root of this machine's release, as full as a cloud image.

    Do not change it: use writable_copy.
    """
    cloud = _with(minimal(), CLOUD_PACKAGES)
    return _with(cloud, packages) if packages else cloud


def minimal(packages=()):
    """Return a cached, bootable root with little but systemd and these packages."""
    base = cache.once(_place(RECIPE_VERSION, BASE_PACKAGES, MASKED_UNITS), _bootstrap)
    return _with(base, packages) if packages else base


def _with(base, packages):
    def extend(root):
        commands.run("cp", "-a", base, root)
        add_packages(root, packages)

    return cache.once(_place(base.name, sorted(packages)), extend)


def _place(*recipe):
    return cache.directory() / f"{_suite()}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]}"


def writable_copy(base, cleaner, *, syncs=True):
    """Return a root like base that lasts as long as the Janitor. Without `syncs`, fsync waits for no disk."""
    directory = cleaner.directory(cache.directory())
    root, upper, work = directory / "root", directory / "upper", directory / "work"
    for path in (root, upper, work):
        path.mkdir()
        path.chmod(0o755)
    cleaner.later(janitor.unmount, root)
    # Without redirect_dir, renaming a directory of the base fails; without index, hard links come apart.
    options = f"lowerdir={base},upperdir={upper},workdir={work},redirect_dir=on,index=on" + ",volatile" * (not syncs)
    if commands.run("mount", "--no-mtab", "-t", "overlay", "-o", options, "keel-bed", root, check=False).returncode:
        commands.run("cp", "-a", "--reflink=auto", f"{base}/.", root)
    return root


def add_packages(root, packages):
    """Install into a root that is not booted. This machine's apt downloads, so the root needs no network."""
    downloads = root / "var/cache/keel-bed"
    (downloads / "partial").mkdir(parents=True)
    install = ["apt-get", "install", "--yes", "--no-install-recommends"]
    settings = [
        "Debug::NoLocking=1",
        f"Dir::State::status={root}/var/lib/dpkg/status",
        f"Dir::State::extended_states={downloads}/extended_states",
        f"Dir::Cache::archives={downloads}",
        "Dir::Cache::pkgcache=",
        "Dir::Cache::srcpkgcache=",
    ]
    commands.run(*install, "--download-only", *(f"-o{one}" for one in settings), *packages, timeout=1800)
    if files := [f"/{file.relative_to(root)}" for file in downloads.glob("*.deb")]:
        # An install script must start no daemon: here it would have this machine's clock and network.
        policy = root / "usr/sbin/policy-rc.d"
        policy.write_text("#!/bin/sh\nexit 101\n")
        policy.chmod(0o755)
        run_inside(root, *install, "-oDpkg::Options::=--force-unsafe-io", *files)
        policy.unlink()
    shutil.rmtree(downloads)


def run_inside(root, *argv):
    """Run a program of a root that is not booted."""
    environment = {"PATH": HOST_PATH, "DEBIAN_FRONTEND": "noninteractive"}
    return commands.run(*ISOLATED, f"--mount-proc={root}/proc", "chroot", root, *argv, env=environment, timeout=1800)


def busybox(root):
    """Make a root with a shell and the common commands, and no init system."""
    program = tools.find("busybox")
    for name in ("bin", "dev", "etc", "proc", "root", "run", "sys", "tmp", "var/lib", "var/tmp"):
        (root / name).mkdir(parents=True)
    for name in ("tmp", "var/tmp"):
        (root / name).chmod(0o1777)
    for name, minor in (("null", 3), ("zero", 5), ("random", 8), ("urandom", 9)):
        os.mknod(root / "dev" / name, stat.S_IFCHR, os.makedev(1, minor))
        (root / "dev" / name).chmod(0o666)
    (root / "etc/passwd").write_text("root:x:0:0:root:/root:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\n")
    shutil.copy(program, root / "bin/busybox")
    for name in set(commands.run(program, "--list").stdout.split()) - {"busybox"}:
        (root / "bin" / name).symlink_to("busybox")
    if commands.run(tools.find("chroot"), root, "/bin/true", check=False).returncode:
        raise tools.MissingError("a static busybox (Debian's busybox-static)")
    return root


def _suite():
    return platform.freedesktop_os_release().get("VERSION_CODENAME", "unknown")


def debootstrap(root, suite, packages):
    """Make a root of any Debian release, from the mirror that this machine uses."""
    program = tools.find("debootstrap")
    selection = ["--format", "$(REPO_URI)", "Origin: Debian", f"Codename: {_suite()}"]
    mirrors = commands.run(tools.find("apt-get"), "indextargets", *selection).stdout.split()
    if not mirrors:
        raise tools.MissingError("Debian, with a mirror that apt knows (run apt-get update)")
    environment = dict(os.environ)
    if proxy := commands.run("apt-config", "dump", "--format", "%v%n", "Acquire::http::Proxy").stdout.split("\n")[0]:
        environment["http_proxy"] = proxy
    arguments = ["--variant=minbase", f"--include={','.join(packages)}", suite, root, mirrors[0]]
    commands.run(*ISOLATED, "--mount-proc", program, *arguments, env=environment, timeout=1800)
    for download in (*root.glob("var/cache/apt/archives/*.deb"), *root.glob("var/lib/apt/lists/*_*")):
        download.unlink()


def _bootstrap(root):
    debootstrap(root, _suite(), BASE_PACKAGES)
    for name in ("etc/apt/sources.list", "etc/resolv.conf", "etc/machine-id"):
        (root / name).unlink(missing_ok=True)
        (root / name).touch()
    shutil.rmtree(root / "var/log/journal")  # The journal then stays in memory.
    for unit in MASKED_UNITS:
        (root / "etc/systemd/system" / unit).symlink_to("/dev/null")
