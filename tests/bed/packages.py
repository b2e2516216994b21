"""Roots with a real package manager and a repository on their own disk. Needs root.

Each is Debian underneath. Those of dnf, zypper and pacman have another os-release and no apt or dpkg command.
"""

import dataclasses
import hashlib
import shutil
from pathlib import Path

from tests.bed import cache, commands, roots

REPOSITORY = "/srv/keel-demo"
GATE = "/var/tmp/keel-gate"
_BUILD = "/tmp/build"


@dataclasses.dataclass(frozen=True)
class Package:
    """Holds one file, /usr/share/NAME/version. Only apt's packages have a script and a configuration file."""

    name: str
    version: str = "1.0"
    depends: str = ""
    tied: bool = False  # Whether it needs its own version of what it depends on.
    conflicts: str = ""
    provides: str = ""
    recommends: str = ""
    script: str = ""

    def dependency(self, spelling):
        return spelling.format(self.depends, f"{self.version}-1") if self.tied else self.depends


PACKAGES = (
    Package("keel-demo"),
    Package("keel-demo", "2.0"),
    Package("keel-extra", provides="keel-virtual"),
    Package("keel-app", depends="keel-demo"),
    Package("keel-tool", depends="keel-demo", tied=True),
    Package("keel-tool", "2.0", depends="keel-demo", tied=True),
    Package("keel-rival", conflicts="keel-demo"),
    Package("keel-c++"),
    Package("keel-lib1.2"),
)
APT_PACKAGES = (
    Package("htop"),
    Package("keel-clock", conflicts="time-daemon", provides="time-daemon"),  # As chrony does.
    Package("keel-suite", recommends="keel-extra"),
    Package("keel-broken", script="echo the script gave up >&2; exit 1"),
    Package("keel-slow", script=f"env >{GATE}.reached; until [ -e {GATE}.open ]; do sleep 0.05; done"),
)
_TOOLS = {
    "apt": (),
    "dnf": ("dnf", "dnf-plugins-core", "rpm", "createrepo-c"),
    "zypper": ("zypper", "rpm", "createrepo-c"),
    "pacman": ("pacman-package-manager", "makepkg", "libarchive-tools"),
}
_RELEASES = {
    "dnf": 'NAME="Fedora Linux"\nID=fedora\nVERSION_ID=40\n',
    "zypper": 'NAME="openSUSE Leap"\nID="opensuse-leap"\nID_LIKE="suse opensuse"\nVERSION_ID="15.6"\n',
    "pacman": 'NAME="Arch Linux"\nID=arch\nBUILD_ID=rolling\n',
}
MANAGERS = tuple(_TOOLS)


def root(manager):
    """Return a cached, bootable root that offers PACKAGES. Do not change it: use roots.writable_copy."""
    base = roots.debian(_TOOLS[manager])
    recipe = hashlib.sha256(base.name.encode() + Path(__file__).read_bytes()).hexdigest()[:12]

    def build(new):
        commands.run("cp", "-a", base, new)
        (new / REPOSITORY[1:]).mkdir()
        {"apt": _offer_debs, "dnf": _set_up_dnf, "zypper": _set_up_zypper, "pacman": _set_up_pacman}[manager](new)
        shutil.rmtree(new / _BUILD[1:])
        if manager in _RELEASES:
            _disguise(new, _RELEASES[manager])

    return cache.once(cache.directory() / f"{manager}-{recipe}", build)


def inside(where, *argv, check=True):
    """Run a command in a root that is not booted, with no network."""
    enter = [*roots.ISOLATED, "--net", f"--mount-proc={where}/proc", "chroot", where]
    environment = {"PATH": roots.HOST_PATH, "HOME": "/root", "LC_ALL": "C", "DEBIAN_FRONTEND": "noninteractive"}
    return commands.run(*enter, *argv, env=environment, check=check)


def installed(where, name):
    """Return the version whose files are on the disk, such as "2.0", or None."""
    file = where / "usr/share" / name / "version"
    return file.read_text().strip() if file.exists() else None


def database(where):
    """Return every file of the package databases, with their holds and marks, as a name and its content."""
    listed = (
        *("var/lib/dpkg/status", "var/lib/apt/extended_states", "var/lib/pacman/local/*/desc"),
        *("var/lib/rpm/rpmdb.sqlite", "var/lib/rpm/rpmdb.sqlite-wal", "var/lib/zypp/AutoInstalled", "etc/zypp/locks"),
        "etc/dnf/plugins/versionlock.list",
    )
    return {file: content for pattern in listed for file in where.glob(pattern) if (content := file.read_bytes())}


def _put(where, path, text, mode=0o644):
    file = where / path.lstrip("/")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    file.chmod(mode)


def _stage(where, package):
    directory = f"{_BUILD}/{package.name}-{package.version}"
    _put(where, f"{directory}/usr/share/{package.name}/version", f"{package.version}\n")
    return directory


def _lines(separator, **fields):
    return "".join(f"{key}{separator}{value}\n" for key, value in fields.items() if value)


def _offer_debs(where):
    index = []
    for package in PACKAGES + APT_PACKAGES:
        directory = _stage(where, package)
        control = _lines(
            ": ",
            Package=package.name,
            Version=f"{package.version}-1",
            Architecture="all",
            Maintainer="Keel <keel@example.invalid>",
            Depends=package.dependency("{} (= {})"),
            Conflicts=package.conflicts,
            Provides=package.provides,
            Recommends=package.recommends,
            Description="demo",
        )
        _put(where, f"{directory}/DEBIAN/control", control)
        _put(where, f"{directory}/etc/{package.name}.conf", f"{package.version}\n")
        _put(where, f"{directory}/DEBIAN/conffiles", f"/etc/{package.name}.conf\n")
        if package.script:
            _put(where, f"{directory}/DEBIAN/postinst", f"#!/bin/sh\n{package.script}\n", 0o755)
        name = f"{package.name}_{package.version}-1_all.deb"
        inside(where, "dpkg-deb", "-Znone", "--build", directory, f"{REPOSITORY}/{name}")
        data = (where / REPOSITORY[1:] / name).read_bytes()
        index.append(control + _lines(": ", Filename=name, Size=len(data), SHA256=hashlib.sha256(data).hexdigest()))
    _put(where, f"{REPOSITORY}/Packages", "\n".join(index))
    _put(where, "/etc/apt/sources.list", f"deb [trusted=yes] copy:{REPOSITORY} ./\n")
    inside(where, "apt-get", "update")


def _offer_rpms(where, repositories):
    # Debian's rpm keeps its database under $HOME.
    _put(where, "/etc/rpm/macros", "%_dbpath /var/lib/rpm\n")
    inside(where, "rpm", "--initdb")
    for package in (*PACKAGES, Package("keel-base")):
        directory = _stage(where, package)
        head = _lines(
            ": ",
            Name=package.name,
            Version=package.version,
            Release="1",
            Summary="demo",
            License="none",
            BuildArch="noarch",
            Requires=package.dependency("{} = {}"),
            Conflicts=package.conflicts,
            Provides=package.provides,
        )
        body = (
            f"%description\ndemo\n%install\ncp -a {directory}/usr %{{buildroot}}\n%files\n/usr/share/{package.name}\n"
        )
        _put(where, f"{directory}.spec", head + body)
        macros = [f"-D_topdir {_BUILD}/rpm", f"-D_rpmdir {REPOSITORY}", "-D__os_install_post %{nil}"]
        inside(where, "rpmbuild", "-bb", *macros, f"{directory}.spec")
    # zypper fails on a database with no package in it.
    inside(where, "rpm", "--install", f"{REPOSITORY}/noarch/keel-base-1.0-1.noarch.rpm")
    inside(where, "createrepo_c", REPOSITORY)
    settings = _lines("=", name="keel-demo", baseurl=f"file://{REPOSITORY}", enabled="1", gpgcheck="0")
    _put(where, f"{repositories}/keel-demo.repo", f"[keel-demo]\n{settings}")


def _set_up_dnf(where):
    # Debian turns on every plugin, and one of them adds a repository that does not exist.
    for plugin in where.glob("usr/lib/python3/dist-packages/dnf-plugins/*.py"):
        if plugin.stem != "versionlock":
            plugin.unlink()
    _offer_rpms(where, "/etc/yum.repos.d")
    _put(where, "/etc/dnf/vars/releasever", "40\n")
    inside(where, "dnf", "makecache")


def _set_up_zypper(where):
    _offer_rpms(where, "/etc/zypp/repos.d")
    inside(where, "zypper", "--non-interactive", "refresh")


def _set_up_pacman(where):
    """A pacman repository holds one version of a package, so the older ones are only in the host's cache."""
    newest = {}
    for package in PACKAGES:
        directory = _stage(where, package)
        facts = _lines(
            " = ",
            pkgname=package.name,
            pkgver=f"{package.version}-1",
            pkgdesc="demo",
            arch="any",
            size="4",
            depend=package.dependency("{}={}"),
            conflict=package.conflicts,
            provides=package.provides,
        )
        _put(where, f"{directory}/.PKGINFO", facts)
        newest[package.name] = f"{REPOSITORY}/{package.name}-{package.version}-1-any.pkg.tar.gz"
        inside(where, "tar", "-C", directory, "-czf", newest[package.name], ".PKGINFO", "usr")
    for name in ("var/lib/pacman", "var/cache/pacman/pkg"):
        (where / name).mkdir(parents=True, exist_ok=True)
    older = (f"{REPOSITORY}/{name}-1.0-1-any.pkg.tar.gz" for name in ("keel-demo", "keel-tool"))
    inside(where, "mv", *older, "/var/cache/pacman/pkg")
    inside(where, "repo-add", f"{REPOSITORY}/keel-demo.db.tar.gz", *newest.values())
    options = "[options]\nArchitecture = auto\nSigLevel = Never\n"
    _put(where, "/etc/pacman.conf", f"{options}[keel-demo]\nServer = file://{REPOSITORY}\n")
    inside(where, "ln", "-sf", "../proc/self/mounts", "/etc/mtab")
    inside(where, "pacman", "-Sy")


def _disguise(where, release):
    programs = (f"usr/bin/{name}" for name in ("apt", "apt-get", "apt-cache", "apt-mark", "dpkg", "dpkg-query"))
    for path in ("etc/os-release", "etc/debian_version", *programs):
        (where / path).unlink(missing_ok=True)
    _put(where, "/usr/lib/os-release", release)
    (where / "etc/os-release").symlink_to("../usr/lib/os-release")
