"""The bed's apt and dnf roots, with a second repository in /srv/repo, and a way to run a table of tasks in them."""

import hashlib
import json
import shutil
from pathlib import Path

from tests.bed import cache, commands, packages

REPOSITORY = "/srv/repo"
_WOULD_START = "policy-rc.d daemon start; echo $? >/var/tmp/policy"
# The directory, the name, the version and the other fields.
_DEBS = (
    ("stable", "hello", "1.0", {}),
    ("stable", "hello", "2.1", {}),
    ("stable", "hello", "2.10", {}),
    ("stable", "sl", "5.0", {}),
    ("stable", "chrony", "4.3", {"Conflicts": "time-daemon", "Provides": "time-daemon", "Replaces": "time-daemon"}),
    ("stable", "daemon", "1.0", {}),
    ("stable", "grows", "1.0", {}),
    ("stable", "grows", "2.0", {"Depends": "keel-lib1.2"}),
    ("stable", "pushes", "1.0", {}),
    ("stable", "pushes", "2.0", {"Conflicts": "sl"}),
    ("backports", "hello", "3.0", {}),
    ("loose", "loose", "1.0", {"Depends": "keel-c++"}),
    ("loose", "loose", "2.0", {"Depends": "keel-c++"}),
    ("loose", "rude", "1.0", {"Conflicts": "loose"}),
)
_RPMS = (
    ("stable", "old", "1.0", ""),
    ("stable", "patched", "1.0", ""),
    ("stable", "patched", "1.1", ""),
    ("stable", "member", "1.0", ""),
    ("stable", "orphan", "1.0", "Requires: nothing-has-this"),
    ("extra", "new", "1.0", "Obsoletes: old < 2"),
    ("extra", "rare", "1.0", ""),
    ("loose", "loose", "1.0", "Requires: keel-c++"),
    ("loose", "loose", "2.0", "Requires: keel-c++"),
)
_GROUPS = """<comps><group><id>tools</id><name>Some Tools</name>
<packagelist><packagereq type="mandatory">member</packagereq></packagelist></group></comps>"""
_ADVISORIES = """<updates><update type="security" status="final"><id>KEEL-1</id><title>demo</title><pkglist><collection>
<package name="patched" epoch="0" version="1.1" release="1" arch="noarch"/></collection></pkglist></update></updates>"""
_SNAPSHOTS = {
    "apt": "dpkg-query -W -f '${db:Status-Status} ${Package}=${Version}\\n' | sed -n 's/^installed //p'",
    "dnf": "rpm -qa --qf '%{NAME}=%{VERSION}-%{RELEASE}\\n'",
}


def root(manager, base=None):
    """Return a cached root. Do not change it: use roots.writable_copy."""
    base = base or packages.root(manager)

    def build(new):
        commands.run("cp", "-a", base, new)
        {"apt": _offer_debs, "dnf": _offer_rpms}[manager](new)
        shutil.rmtree(new / "tmp/build")

    recipe = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:12]
    return cache.once(cache.directory() / f"{base.name}-roles-{recipe}", build)


def _put(where, path, text):
    file = where / path.lstrip("/")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file


def _offer_debs(where):
    _put(where, "/etc/dpkg/dpkg.cfg.d/no-sync", "force-unsafe-io\n")
    _put(where, "/etc/apt/apt.conf.d/70debconf", "")  # It starts Perl for each install, and no package here asks.
    for directory, name, version, fields in _DEBS:
        tree = f"/tmp/build/{name}-{version}"
        control = {"Package": name, "Version": f"{version}-1", "Architecture": "all", "Maintainer": "Keel", **fields}
        _put(where, f"{tree}/DEBIAN/control", "".join(f"{k}: {v}\n" for k, v in control.items()) + "Description: x\n")
        _put(where, f"{tree}/etc/{name}.conf", f"{version}\n")
        _put(where, f"{tree}/DEBIAN/conffiles", f"/etc/{name}.conf\n")
        if name == "daemon":
            _put(where, f"{tree}/DEBIAN/postinst", f"#!/bin/sh\n{_WOULD_START}\n").chmod(0o755)
        (where / REPOSITORY[1:] / directory).mkdir(parents=True, exist_ok=True)
        packages.inside(where, "dpkg-deb", "-Znone", "--build", tree, f"{REPOSITORY}/{directory}")
    for name in ("build-essential", "keel-headers"):
        _put(where, f"/tmp/build/{name}/DEBIAN/control", f"Package: {name}\nVersion: 1-1\nArchitecture: all\n")
        packages.inside(where, "dpkg-deb", "-Znone", "--build", f"/tmp/build/{name}", f"{REPOSITORY}/stable")
    source = "Package: hello\nBinary: hello\nVersion: 2.10-1\nBuild-Depends: keel-headers\nDirectory: .\n"
    _put(where, f"{REPOSITORY}/stable/Sources", f"{source}Checksums-Sha256:\n {'0' * 64} 1 hello_2.10-1.dsc\n")
    _put(where, f"{REPOSITORY}/Packages", "")
    index = "apt-ftparchive packages . >Packages && apt-ftparchive -o APT::FTPArchive::Release::Suite=$0 release ."
    for directory, first in (("stable", ""), ("backports", "NotAutomatic: yes\n")):
        release = packages.inside(where, "sh", "-c", f"cd {REPOSITORY}/$0 && {index}", directory).stdout
        _put(where, f"{REPOSITORY}/{directory}/Release", first + release)
    lines = (("deb", "stable"), ("deb-src", "stable"), ("deb", "backports"))
    listed = "".join(f"{kind} [trusted=yes] copy:{REPOSITORY}/{directory} ./\n" for kind, directory in lines)
    _put(where, "/etc/apt/sources.list.d/roles.list", listed)
    packages.inside(where, "apt-get", "update")


def _offer_rpms(where):
    for directory, name, version, field in _RPMS:
        head = f"Name: {name}\nVersion: {version}\nRelease: 1\nSummary: x\nLicense: none\nBuildArch: noarch\n{field}\n"
        _put(where, "/tmp/build/one.spec", f"{head}%description\nx\n%files\n")
        macros = ["-D_topdir /tmp/build/rpm", f"-D_rpmdir {REPOSITORY}/{directory}"]
        packages.inside(where, "rpmbuild", "-bb", *macros, "/tmp/build/one.spec")
    _put(where, "/tmp/build/comps.xml", _GROUPS)
    _put(where, "/tmp/build/updateinfo.xml", _ADVISORIES)
    packages.inside(where, "createrepo_c", "--groupfile=/tmp/build/comps.xml", f"{REPOSITORY}/stable")
    packages.inside(where, "modifyrepo_c", "/tmp/build/updateinfo.xml", f"{REPOSITORY}/stable/repodata")
    packages.inside(where, "createrepo_c", f"{REPOSITORY}/extra")
    for name, enabled in (("stable", 1), ("extra", 0)):
        settings = f"[{name}]\nname={name}\nbaseurl=file://{REPOSITORY}/{name}\nenabled={enabled}\ngpgcheck=0\n"
        _put(where, f"/etc/yum.repos.d/{name}.repo", settings)
    packages.inside(where, "dnf", "--enablerepo=extra", "makecache")


def tasks_for(manager, steps):
    """Return tasks that run each step's arguments in check mode, for real and again, and save what came of it.

    A step that is text is a shell command, which prepares the next. One that is to fail runs only for real.
    """
    snapshot = _SNAPSHOTS[manager]
    tasks = [{"shell": f"mkdir /steps; {snapshot} >/steps/0.before"}]
    for number, step in enumerate(steps):
        after = f"{snapshot} | tee /steps/{number}.after >/steps/{number + 1}.before"
        if isinstance(step, str):
            tasks.append({"shell": f"set -e; {step}; {after}"})
            continue
        runs = {"check": {"check_mode": True}, "real": {"diff": True}, "again": {"when": "real is changed"}}
        if step[1][:1].isupper():
            runs = {"real": {}}
        tasks += [{manager: step[0], "register": name, "ignore_errors": True, **more} for name, more in runs.items()]
        results = "{{ dict(" + ", ".join(f"{name}={name}" for name in runs) + ") | to_json }}"
        tasks.append({"shell": {"cmd": f"cat >/steps/{number}.json; {after}", "stdin": results}})
    return tasks


def outcome(where, number):
    """Return a step's results, and its effect as in "-a=1.0 +a=2.0"."""
    before, after = (set((where / f"steps/{number}.{when}").read_text().split()) for when in ("before", "after"))
    changes = [*(f"-{each}" for each in sorted(before - after)), *(f"+{each}" for each in sorted(after - before))]
    effect = " ".join(each.rpartition("-")[0] for each in changes)
    return json.loads((where / f"steps/{number}.json").read_text()), effect
