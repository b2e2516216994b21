"""A node for the ten jobs."""

import contextlib
import hashlib
import json
import shutil
import tomllib

from tests.bed import cache, commands, host, kernel, pki, roots, supply
from tests.cli import running
from tests.jobs import jobs

PACKAGES = ("ca-certificates", "chrony", "containerd", "openssh-server")
# chronyd must never run: the clock is shared.
STAND_INS = ("chrony", "containerd", "iscsid", "kubelet")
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
    """Return a cached root with the real sshd, chronyd and containerd, none of which starts by itself."""
    base = roots.debian()

    def build(new):
        commands.run("cp", "-a", base, new)
        roots.add_packages(new, PACKAGES)
        for unit in ("chrony", "containerd", "ssh"):
            (new / f"etc/systemd/system/multi-user.target.wants/{unit}.service").unlink()

    recipe = hashlib.sha256(repr((base.name, PACKAGES)).encode()).hexdigest()[:12]
    return cache.once(cache.directory() / f"jobs-{recipe}", build)


@contextlib.contextmanager
def booted(directory):
    def prepare(new):
        (new / "etc/systemd/system/chronyd.service").unlink()
        for unit in STAND_INS:
            (new / f"etc/systemd/system/{unit}.service").write_text(STAND_IN)

    with host.running(root(), prepare=prepare) as node, supply.signing() as signer:
        files = {"/crun-1.21-linux-amd64": jobs.CRUN, **supply.apt_repository(signer, "vendor-agent", prefix="/deb")}
        with supply.serving(files, node) as server:
            node.run("systemctl", "start", "chrony", "containerd", "kubelet")
            yield Machine(node, server, signer, directory)


class Machine:
    def __init__(self, node, server, signer, directory):
        self.host, self.server, self.signer = node, server, signer
        self.kernel = kernel.cover(node)
        self.authority = pki.Authority(directory)
        self._facts = directory / "facts.yaml"

    def manifests(self, *numbers):
        certificate = self.authority.certificate.read_text()
        return jobs.manifests(*numbers, url=self.server.url, certificate=certificate, key=self.signer.key)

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
        starts = [self.starts(unit) for unit in STAND_INS]
        second = self.apply(self.manifests(*numbers), "--always-run", **options)
        assert [each for each in second.values() if each["changed"] or each["result"] == "error"] == []
        assert [self.starts(unit) for unit in STAND_INS] == starts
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
        """Return what the real containerd makes of its config."""
        dumped = self.host.run("containerd", "--config", "/etc/containerd/config.toml", "config", "dump").stdout
        return tomllib.loads(dumped)["plugins"]["io.containerd.grpc.v1.cri"]

    def undo_containerd_jobs(self):
        self.write("/etc/containerd/config.toml", CONTAINERD_CONFIG)
        shutil.rmtree(self.path("/etc/containerd/certs.d"), ignore_errors=True)
        self.path("/usr/local/bin/crun").unlink(missing_ok=True)
        if added := list(self.path("/usr/local/share/ca-certificates").iterdir()):
            for certificate in added:
                certificate.unlink()
            self.host.run("update-ca-certificates")
        self.write("/var/tmp/containerd.starts", "")
