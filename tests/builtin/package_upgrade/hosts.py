"""Roots whose packages are all at 1.0, with signed repositories that offer updates. Needs root."""

import contextlib
import dataclasses
import email.utils
import hashlib
import json
import os
import sys
from pathlib import Path

from keel.builtin import package_upgrade
from keel.builtin.shared.report import Report
from keel.errors import KeelError
from keel.host import enter, inside
from tests.bed import cache, commands, packages, roots, supply, tools
from tests.builtin.inside import calling

MANAGERS = ("apt", "dnf", "zypper")
REPOSITORY = "srv/updates"
OLD_KERNEL, NEW_KERNEL = "6.1.0-9-cloud", "6.1.0-10-cloud"
RUNNING = "srv/running"  # What the host's /proc gives as the kernel's release.
BREAK = "srv/break"  # While it exists, the script of keel-demo fails.
COMMAND = ("env", f"PYTHONPATH={tools.REPOSITORY}", sys.executable, "-P", "-m", __name__)  # It takes a root.


@dataclasses.dataclass(frozen=True)
class Package:
    name: str
    version: str = "2.0"
    security: bool = True
    needs: str = ""  # At 2.0 or later.
    replaces: str = ""
    tied_to: str = ""  # It needs that at its own version.
    recommends: str = ""


UPDATES = (
    *(Package(name) for name in ("keel-demo", "keel-extra", "keel-held", "keel-cni", "containerd.io")),
    Package("kubelet", tied_to="keel-cni"),
    Package("keel-plain", security=False),
    Package("keel-lib", security=False),
    Package("keel-needy-with-a-name-that-is-too-long-for-one-row", needs="keel-lib"),
    Package("keel-tied", needs="kubelet"),
    Package("keel-greedy", replaces="keel-victim"),
)
INSTALLED = (*(Package(each.name, "1.0", tied_to=each.tied_to) for each in UPDATES), Package("keel-victim", "1.0"))
# A metapackage, which needs each kernel under a new name.
DEBS_INSTALLED = (
    Package(f"linux-image-{OLD_KERNEL}"),
    Package("linux-image-cloud", "1.0", needs=f"linux-image-{OLD_KERNEL}"),
)
DEB_UPDATES = (
    Package("keel-demo", "3.0", security=False),
    Package(f"linux-image-{NEW_KERNEL}", recommends="keel-not-mirrored"),
    Package("linux-image-cloud", needs=f"linux-image-{NEW_KERNEL}"),
)


def root(manager):
    """Return a cached root. It has no lists of the repositories yet."""
    base = packages.root(manager)

    def build(new):
        commands.run("cp", "-a", base, new)
        with supply.signing() as signer:
            (_set_up_debs if manager == "apt" else _set_up_rpms)(new, manager, signer)

    recipe = hashlib.sha256(base.name.encode() + Path(__file__).read_bytes()).hexdigest()[:12]
    return cache.once(cache.directory() / f"upgrade-{manager}-{recipe}", build)


def put(file, text, mode=0o644):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    file.chmod(mode)


def _deb(where, package, directory):
    """Build it, and return its entry for an index."""
    tree, name = where / f"tmp/{package.name}-{package.version}", f"{package.name}_{package.version}-1_all.deb"
    control = f"Package: {package.name}\nVersion: {package.version}-1\nArchitecture: all\nMaintainer: Keel\n"
    control += f"Depends: {package.needs} (>= 2.0)\n" * bool(package.needs)
    control += f"Depends: {package.tied_to} (= {package.version}-1)\n" * bool(package.tied_to)
    control += f"Recommends: {package.recommends}\n" * bool(package.recommends)
    control += f"Conflicts: {package.replaces}\n" * bool(package.replaces) + "Description: demo\n"
    put(tree / "DEBIAN/control", control)
    put(tree / f"usr/share/{package.name}/version", f"{package.version}\n")
    if package.name == "keel-demo":
        put(tree / "etc/keel-demo.conf", f"{package.version}\n")
        put(tree / "DEBIAN/conffiles", "/etc/keel-demo.conf\n")
        script = f"#!/bin/sh\n{{ env; cat /proc/self/cgroup; }} >/srv/script-saw\ntest ! -e /{BREAK}\n"
        put(tree / "DEBIAN/postinst", script, 0o755)
    if (release := package.name.removeprefix("linux-image-")) in (OLD_KERNEL, NEW_KERNEL):
        for each in ("vmlinuz", "initrd.img"):
            put(tree / f"boot/{each}-{release}", release * 20_000)
    (file := where / directory / name).parent.mkdir(parents=True, exist_ok=True)
    commands.run(tools.find("dpkg-deb"), "-Znone", "--build", tree, file)
    data = file.read_bytes()
    return f"{control}Filename: {name}\nSize: {len(data)}\nSHA256: {hashlib.sha256(data).hexdigest()}\n"


def _set_up_debs(where, _, signer):
    for package in (*INSTALLED, *DEBS_INSTALLED):
        _deb(where, package, "tmp/old")
    packages.inside(where, "sh", "-ec", "dpkg --force-unsafe-io -i /tmp/old/*; apt-mark auto keel-lib keel-plain")
    architecture, sources = packages.inside(where, "dpkg", "--print-architecture").stdout.strip(), ""
    for suite, security in (("stable", False), ("stable-security", True)):
        offered = (each for each in (*UPDATES, *DEB_UPDATES) if each.security == security)
        index, listed = "\n".join(_deb(where, each, REPOSITORY) for each in offered), f"main/binary-{architecture}"
        release = (
            f"Suite: {suite}\nCodename: {suite}\nComponents: main\nArchitectures: {architecture}\n"
            f"Date: {email.utils.formatdate(usegmt=True)}\n"
            f"SHA256:\n {hashlib.sha256(index.encode()).hexdigest()} {len(index)} {listed}/Packages\n"
        )
        put(where / REPOSITORY / f"dists/{suite}/{listed}/Packages", index)
        put(where / REPOSITORY / f"dists/{suite}/InRelease", signer.sign(release))
        sources += f"deb [signed-by=/srv/key.asc] copy:/{REPOSITORY} {suite} main\n"
    put(where / "srv/key.asc", signer.key)
    put(where / "etc/apt/sources.list", sources)


def _rpms(where, listed, directory):
    """Build them as the subpackages of one spec, since each start of rpmbuild is slow."""
    spec = "Name: all\nVersion: 1\nRelease: 1\nSummary: demo\nLicense: none\nBuildArch: noarch\n%description\n"
    for each in listed:
        spec += f"%package -n {each.name}\nVersion: {each.version}\nSummary: demo\n"
        spec += f"Requires: {each.needs} >= 2.0\n" * bool(each.needs)
        spec += f"Requires: {each.tied_to} = {each.version}\n" * bool(each.tied_to)
        spec += "Provides: installonlypkg(kernel)\n" * each.name.startswith("kernel")
        spec += f"Obsoletes: {each.replaces}\n" * bool(each.replaces)
        spec += f"%description -n {each.name}\n%files -n {each.name}\n"
    put(where / "tmp/spec", spec)
    packages.inside(where, "rpmbuild", "-bb", "-D_topdir /tmp/rpm", f"-D_rpmdir /{directory}", "/tmp/spec")


def _advisory(package):
    return f"""<update from="keel" status="final" type="{"security" if package.security else "bugfix"}" version="1">
        <id>KEEL-{package.name}</id><title>demo</title><issued date="2024-01-01 00:00:00"/><description/>
        <pkglist><collection><package name="{package.name}" epoch="0" version="2.0" release="1" arch="noarch">
        <filename>{package.name}-2.0-1.noarch.rpm</filename><reboot_suggested>True</reboot_suggested>
        </package></collection></pkglist></update>"""


def _set_up_rpms(where, manager, signer):
    _rpms(where, INSTALLED, "tmp/old")
    _rpms(where, (*UPDATES, Package("kernel-core")), REPOSITORY)
    for version in ("1.0", "1.1", "1.2"):  # As many as dnf keeps by default. None is installed.
        _rpms(where, [Package("kernel-core", version)], "srv/kernels")
    put(where / "tmp/updateinfo.xml", f"<updates>{''.join(map(_advisory, UPDATES))}</updates>")
    put(where / "srv/key.asc", signer.key)
    script = f"rpm -i /tmp/old/*/*; rpm --import /srv/key.asc; createrepo_c /{REPOSITORY}"
    packages.inside(where, "sh", "-ec", f"{script}; modifyrepo_c /tmp/updateinfo.xml /{REPOSITORY}/repodata")
    index = where / REPOSITORY / "repodata/repomd.xml"
    put(index.with_suffix(".xml.asc"), signer.sign(index.read_text(), "--detach-sign"))
    checks = "repo_gpgcheck=1\ngpgcheck=0\ngpgkey=file:///srv/key.asc\n"
    put(repository_file(where, manager), f"[updates]\nbaseurl=file:///{REPOSITORY}\nenabled=1\n{checks}")
    packages.inside(where, "sh", "-ec", "rm -rf /var/cache/dnf/* /var/cache/zypp/*")


def repository_file(where, manager):
    files = {"apt": "apt/sources.list", "dnf": "yum.repos.d/keel-demo.repo", "zypper": "zypp/repos.d/keel-demo.repo"}
    return where / "etc" / files[manager]


def versions(where, manager):
    """Return what dpkg or rpm has fully installed, of the packages above."""
    query = ("rpm", "-qa", "--qf", r"ii %{NAME} %{VERSION}\n")
    if manager == "apt":
        query = ("dpkg-query", "-W", "-f", r"${db:Status-Abbrev} ${Package} ${source:Upstream-Version}\n")
    rows = map(str.split, packages.inside(where, *query).stdout.splitlines())
    ours = {each.name for each in (*INSTALLED, *DEBS_INSTALLED, *DEB_UPDATES)}
    return {name: version for status, name, version in rows if name in ours and status[1] == "i"}


@contextlib.contextmanager
def running(where):
    """Yield a function that calls the type in a root. That is PID 1 there, so the root counts as booted."""
    put(where / RUNNING, f"{OLD_KERNEL}\n")
    script = f'mount --no-mtab --bind "$0/{RUNNING}" "$0/proc/sys/kernel/osrelease"; exec "$@" "$0"'
    with calling(
        [*roots.ISOLATED, "--net", f"--mount-proc={where}/proc", "sh", "-ec", script, where, *COMMAND]
    ) as call:
        yield lambda **params: call("", **params)


if __name__ == "__main__":
    os.environ.clear()
    os.environ.update(enter.host_environment())
    inside.move_into(Path(sys.argv[1]))
    for _, dry, params in map(json.loads, sys.stdin):
        report, failure = Report(check=dry), {"reason": None, "message": ""}
        try:
            package_upgrade.ensure(report, **params)
        except KeelError as error:
            failure = {"reason": error.reason, "message": error.message}
        print(json.dumps(dataclasses.asdict(report) | failure | {"diff": report.diff}, default=str), flush=True)
