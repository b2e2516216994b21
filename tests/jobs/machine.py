"""A node for the ten jobs."""

import contextlib
import hashlib
import json
import shutil
import tomllib

from tests.bed import cache, commands, host, kernel, pki, roots, supply
from tests.cli import running
from tests.jobs import jobs

PACKAGES = ("containerd", "tzdata", "ucf")  # chrony needs the last two.
OFFERED = "srv/offered"
# chronyd must never run: the clock is shared.
STAND_INS = ("chrony", "iscsid", "kubelet")
COUNTED = (*STAND_INS, "containerd")
# The stock unit loads a module, asks for an OOM score that needs CAP_SYS_RESOURCE, and names the program's place.
CONTAINERD_DROPIN = """\
[Unit]
StartLimitIntervalSec=0
[Service]
ExecStartPre=
ExecStartPre=/bin/sh -c 'echo >>/var/tmp/%N.starts'
ExecStart=
ExecStart=/usr/bin/env containerd
OOMScoreAdjust=0
TemporaryFileSystem=/var/lib/containerd
"""
STAND_IN = """\
[Unit]
StartLimitIntervalSec=0
[Service]
ExecStartPre=/bin/sh -c 'echo >>/var/tmp/%N.starts'
ExecStart=/bin/sleep infinity
[Install]
WantedBy=multi-user.target
"""
CONTAINERD_CONFIG = """\
# Written when the node was built.
version = 2

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
  [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
    SystemdCgroup = true # As kubelet.
"""


def root():
    """Return a cached root with sshd and containerd, which do not start by themselves, and with chrony on offer."""
    base = roots.debian(PACKAGES)

    def build(new):
        commands.run("cp", "-a", base, new)
        (new / OFFERED).mkdir()
        commands.run("apt-get", "download", "chrony", cwd=new / OFFERED, timeout=600)
        [archive] = (new / OFFERED).iterdir()
        data = archive.read_bytes()
        fields = f"Filename: {archive.name}\nSize: {len(data)}\nSHA256: {hashlib.sha256(data).hexdigest()}\n"
        (new / OFFERED / "Packages").write_text(commands.run("dpkg-deb", "--field", archive).stdout + fields)
        (new / "etc/apt/sources.list.d/offered.list").write_text(f"deb [trusted=yes] file:/{OFFERED} ./\n")
        for unit in ("containerd", "ssh"):
            (new / f"etc/systemd/system/multi-user.target.wants/{unit}.service").unlink(missing_ok=True)

    return cache.once(cache.directory() / f"{base.name}-for-jobs", build)


@contextlib.contextmanager
def booted(directory):
    def prepare(new):
        for unit in STAND_INS:
            (new / f"etc/systemd/system/{unit}.service").write_text(STAND_IN)
        kernel.put(new, "/etc/systemd/system/containerd.service.d/bed.conf", CONTAINERD_DROPIN)
        kernel.put(new, "/etc/containerd/config.toml", CONTAINERD_CONFIG)

    with host.running(root(), prepare=prepare) as node, supply.signing() as signer:
        files = {"/crun-1.21-linux-amd64": jobs.CRUN, **supply.apt_repository(signer, "vendor-agent", prefix="/deb")}
        with supply.serving(files, node) as server:
            node.run("systemctl", "start", "containerd", "kubelet")
            yield Machine(node, directory, server, signer, kernel.cover(node))


class Machine:
    def __init__(self, node, directory, server=None, signer=None, kernel_files=None):
        self.host, self.server, self.signer, self.kernel = node, server, signer, kernel_files
        self.authority = pki.Authority(directory)
        self._facts = directory / "facts.yaml"

    def manifests(self, *numbers, **options):
        certificate = self.authority.certificate.read_text()
        return jobs.manifests(*numbers, url=self.server.url, certificate=certificate, key=self.signer.key, **options)

    def apply(self, manifests, *flags, facts=None):
        """Return each NodeConfig's result by its name."""
        self._facts.write_text(facts or jobs.facts())
        argv = [*running.KEEL, "apply", "-f-", "-ojson", f"--facts-file={self._facts}", *flags]
        done = commands.run(*self.host.pod(*argv, "--root=/host"), stdin=manifests, check=False)
        assert done.stdout, done.stderr
        for secret in (jobs.PASSWORD, jobs.AUTHORIZATION):
            assert secret not in done.stdout + done.stderr
        return {each["name"]: each for each in json.loads(done.stdout)}

    def converge(self, *numbers, **options):
        """Apply twice. Return the names that the first run changed, in its order; the second must change nothing."""
        first = self.apply(self.manifests(*numbers), "--diff", **options)
        assert [each for each in first.values() if each["result"] == "error"] == []
        starts = [self.starts(unit) for unit in COUNTED]
        second = self.apply(self.manifests(*numbers), "--always-run", **options)
        assert [each for each in second.values() if each["changed"] or each["result"] == "error"] == []
        assert [self.starts(unit) for unit in COUNTED] == starts
        return [name for name, each in first.items() if each["changed"]]

    def path(self, path):
        return self.host.root / path.lstrip("/")

    def write(self, path, text):
        self.path(path).parent.mkdir(parents=True, exist_ok=True)
        self.path(path).write_text(text)

    def lines(self, directory):
        files = [file for file in self.path(directory).glob("*.conf") if not file.is_symlink()]
        return [line for file in files for line in file.read_text().splitlines()]

    def starts(self, unit):
        record = self.path(f"/var/tmp/{unit}.starts")
        return len(record.read_text()) if record.exists() else 0

    def show(self, unit, name):
        return self.host.run("systemctl", "show", "--value", f"--property={name}", unit).stdout.strip()

    def cri_settings(self):
        """Return what the real containerd makes of its config. containerd 2 has split the plugin in three."""
        dumped = self.host.run("containerd", "--config", "/etc/containerd/config.toml", "config", "dump").stdout
        plugins = tomllib.loads(dumped)["plugins"]
        names = ("grpc.v1.cri", "cri.v1.images", "cri.v1.runtime")
        return {key: value for name in names for key, value in plugins.get(f"io.containerd.{name}", {}).items()}

    def offer_iscsi(self):
        self.server.files.update(supply.apt_repository(self.signer, "open-iscsi", ["2.1"], prefix="/debian"))
        self.write("/etc/apt/trusted.gpg.d/distribution.asc", self.signer.key)
        self.write("/etc/apt/sources.list", f"deb {self.server.url}/debian stable main\n")

    def undo_containerd_jobs(self):
        self.write("/etc/containerd/config.toml", CONTAINERD_CONFIG)
        shutil.rmtree(self.path("/etc/containerd/certs.d"), ignore_errors=True)
        self.path("/usr/local/bin/crun").unlink(missing_ok=True)
        if added := list(self.path("/usr/local/share/ca-certificates").iterdir()):
            for certificate in added:
                certificate.unlink()
            self.host.run("update-ca-certificates")
        self.write("/var/tmp/containerd.starts", "")
