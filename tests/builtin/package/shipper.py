"""Packages for rollbacks. The service runs only with the format of its own version."""

import hashlib
import textwrap
from pathlib import Path

from tests.bed import cache, commands, packages

REPOSITORY = "/srv/shipper"
BYSTANDER = f"{REPOSITORY}/bystander_1.0-1_all.deb"
DATA = "/var/lib/shipper-codec"  # A purge of that package deletes it.
UNIT = "[Service]\nExecStartPre=/usr/bin/grep -qx 'format: v{major}' /etc/shipper.conf\nExecStart=/bin/sleep infinity\n"
UNIT += "[Install]\nWantedBy=multi-user.target\n"
RESTART = "systemctl daemon-reload; systemctl reset-failed shipper; systemctl restart shipper"
# By name and version: what it needs, as a name and a version, and its script for after the install.
PACKAGES = {
    ("shipper", "1.0"): ([("shipper-lib", "1.0")], "systemctl daemon-reload"),
    ("shipper", "2.0"): ([("shipper-lib", "2.0"), ("shipper-codec", "1.0")], "systemctl daemon-reload"),
    ("shipper", "3.0"): ([("shipper-lib", "2.0")], RESTART),
    ("shipper-lib", "1.0"): ([], ":"),
    ("shipper-lib", "2.0"): ([], ":"),
    ("shipper-codec", "1.0"): ([], ":"),
    ("bystander", "1.0"): ([], ":"),
    ("needy", "1.0"): ([("shipper-lib", "2.0")], ":"),
}
_INDEX_DEBS = """
for deb in *.deb; do
    dpkg-deb --field $deb
    printf 'Filename: %s\\nSize: %s\\nSHA256: %s\\n\\n' $deb $(stat -c %s $deb) $(sha256sum <$deb | cut -c-64)
done >Packages
apt-get update
"""


def _offer(root, manager):
    """Write the sources and the repository's entry."""
    for (name, version), (needs, script) in PACKAGES.items():
        files = {f"usr/share/{name}/version": f"{version}\n", f"etc/{name}.conf": f"format: v{version[0]}\n"}
        if name == "shipper":
            files["usr/lib/systemd/system/shipper.service"] = UNIT.format(major=version[0])
        extra = (_deb if manager == "apt" else _rpm)(name, version, needs, script, files)
        for path, text in (files | extra).items():
            _put(root / f"srv/build/{name}-{version}" / path, text, 0o755 if path.startswith("DEBIAN/post") else 0o644)
    if manager == "apt":
        _put(root / "etc/apt/sources.list", f"deb [trusted=yes] copy:{REPOSITORY} ./\n")
    else:
        _put(root / "etc/yum.repos.d/keel-demo.repo", f"[shipper]\nbaseurl=file://{REPOSITORY}\ngpgcheck=0\n")


def root(manager):
    """Return a cached root that offers all of them, and has version 1 installed and nothing in its cache."""
    base = packages.root(manager)
    macros = f"-D '_topdir /tmp/rpm' -D '_rpmdir {REPOSITORY}' -D '__os_install_post %{{nil}}'"
    one = f"dpkg-deb -Znone --build $each {REPOSITORY}" if manager == "apt" else f"rpmbuild -bb {macros} $each/spec"
    install = "apt-get install -y shipper=1.0-1 shipper-lib=1.0-1; apt-mark auto shipper-lib; apt-get clean"
    if manager == "dnf":
        install = "dnf -y install shipper-1.0 shipper-lib-1.0; dnf mark remove shipper-lib"

    def build(new):
        commands.run("cp", "-a", base, new)
        _offer(new, manager)
        script = [f"mkdir {REPOSITORY}; for each in /srv/build/*; do {one}; done", _indexing(manager), install]
        packages.inside(new, "env", "SYSTEMD_OFFLINE=1", "sh", "-ec", "\n".join(script))

    recipe = hashlib.sha256(base.name.encode() + Path(__file__).read_bytes()).hexdigest()[:12]
    return cache.once(cache.directory() / f"shipper-{manager}-{recipe}", build)


def index(host, manager):
    host.run("sh", "-ec", _indexing(manager))


def _indexing(manager):
    return f"cd {REPOSITORY}; " + (_INDEX_DEBS if manager == "apt" else "createrepo_c .; dnf makecache --refresh")


def state(host, manager):
    """Return every package with its version, hold and mark, as the manager's own commands list them."""
    script = "dpkg-query -W -f '${db:Status-Abbrev} ${Package} ${Version}\\n'; apt-mark showauto"
    if manager == "dnf":
        script = "dnf -q --disablerepo=* repoquery --installed --qf '%{name} %{evr} %{reason}'"
        script += "; sed '/^#/d; /^$/d' /etc/dnf/plugins/versionlock.list"
    return host.run("sh", "-ec", script).stdout.splitlines()


def _put(file, text, mode=0o644):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    file.chmod(mode)


def _deb(name, version, needs, script, _files):
    control = f"Package: {name}\nVersion: {version}-1\nArchitecture: all\nMaintainer: Keel\nDescription: demo\n"
    control += f"Depends: {', '.join(f'{each} (>= {least})' for each, least in needs)}\n" if needs else ""
    return {
        "DEBIAN/control": control,
        "DEBIAN/conffiles": f"/etc/{name}.conf\n",
        "DEBIAN/postinst": f"#!/bin/sh\n{script}\n",
        "DEBIAN/postrm": f'#!/bin/sh\n[ "$1" != purge ] || rm -rf /var/lib/{name}\n',
    }


def _rpm(name, version, needs, script, files):
    head = f"Name: {name}\nVersion: {version}\nRelease: 1\nSummary: demo\nLicense: none\nBuildArch: noarch\n"
    head += "".join(f"Requires: {each} >= {least}\n" for each, least in needs)
    body = f"""
        %description
        %install
        cp -a /srv/build/{name}-{version}/usr /srv/build/{name}-{version}/etc %{{buildroot}}
        %post -p <lua>
        os.execute("{script}")
        %files
    """
    listed = "".join(f"{'%config(noreplace) ' * path.startswith('etc')}/{path}\n" for path in files)
    return {"spec": head + textwrap.dedent(body) + listed}
