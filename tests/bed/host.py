"""A host with a real systemd as PID 1, in its own mount, PID, network and cgroup namespaces. Needs root."""

import contextlib
import os
import sys
from pathlib import Path

from tests.bed import cgroups, commands, janitor, roots, tools, wait

POD = Path(__file__).with_name("pod.py")
# Joins the cgroups before "--", then runs the rest. nspawn's own files go to a /run that ends with it.
LAUNCH = """
while [ "$1" != -- ]; do echo $$ >"$1/cgroup.procs"; shift; done
shift
mount --no-mtab -t tmpfs -o mode=755 keel-bed /run
exec "$@"
"""


@contextlib.contextmanager
def running(base=None, name="bed-host", nspawn_options=(), prepare=None):
    """Yield a booted Host on a copy of base (default: roots.debian()). prepare(root) may change the copy first."""
    nspawn = tools.find("systemd-nspawn")
    with janitor.Janitor() as cleaner:
        root = roots.writable_copy(base or roots.debian(), cleaner)
        (root / "etc/hostname").write_text(f"{name}\n")
        if prepare:
            prepare(root)
        host = Host(root, name, [nspawn, *nspawn_options], cleaner)
        host.boot()
        yield host


class Host:
    """`root` is the host's disk. What it mounts, such as /run and /tmp, shows only to run() and in a pod."""

    def __init__(self, root, name, nspawn, cleaner):
        self.root = root
        self.name = name
        self.pid = None  # Of its PID 1, as this machine numbers it.
        self.cgroups = []
        self._nspawn = nspawn
        self._cleaner = cleaner
        self._daemon = None

    def boot(self):
        self.cgroups = cgroups.create(self._cleaner)
        argv = [
            *("unshare", "--mount", "sh", "-ec", LAUNCH, "launch", *self.cgroups, "--", *self._nspawn),
            *(f"--directory={self.root}", f"--machine={self.name}", "--boot", "--register=no", "--keep-unit"),
            *("--private-network", "--console=passive", "--link-journal=no", "--resolv-conf=off", "--timezone=off"),
            "--drop-capability=CAP_SYS_MODULE,CAP_SYS_TIME,CAP_SYS_RAWIO",
        ]
        log = self.root.with_name("systemd-nspawn.log")
        self._daemon = commands.Daemon(argv, log, self._cleaner, env=os.environ | {"SYSTEMD_NSPAWN_LOCK": "0"})
        self.pid = wait.until(self._find_init, "systemd-nspawn to start systemd")
        wait.until(self._has_booted, "the host to boot", timeout=120)

    def power_off(self):
        self._daemon.process.terminate()
        self._daemon.process.wait(timeout=120)
        self.pid = None
        for group in self.cgroups:
            janitor.remove_cgroup(group)

    def is_up(self):
        """`systemctl reboot` ends systemd-nspawn, and it is for the test to boot the host again."""
        return self._daemon.process.poll() is None

    def reboot(self):
        """Keep the disk. The boot ID is new, and every process is gone, pods included."""
        self.power_off()
        self.boot()

    def run(self, *argv, check=True, stdin=None):
        namespaces = ["--mount", "--uts", "--ipc", "--net", "--pid", "--cgroup", "--root", "--wd"]
        enter = [tools.find("nsenter"), f"--target={self._init()}", *namespaces]
        return commands.run(*enter, *argv, check=check, stdin=stdin, env={"PATH": roots.HOST_PATH, "HOME": "/root"})

    def add_unit(self, name, text, start=True):
        unit = name if "." in name else f"{name}.service"
        (self.root / "etc/systemd/system" / unit).write_text(text)
        self.run("systemctl", "daemon-reload")
        if start:
            self.run("systemctl", "start", unit)

    def invocation_id(self, unit):
        """Return what changes each time that the unit starts."""
        return self.run("systemctl", "show", "--value", "--property=InvocationID", unit).stdout.strip()

    def pod(self, *argv, machine_network=False, host_pid=True, privileged=True):
        """Return a command line that runs argv as a pod on this host. pod.py says what that sees."""
        mount_point = self.root.with_name("pod")
        mount_point.mkdir(exist_ok=True)
        flags = {"--machine-network": machine_network, "--host-pid": host_pid, "--privileged": privileged}
        chosen = [flag for flag, wanted in flags.items() if wanted]
        return [str(word) for word in (sys.executable, "-I", "-S", POD, *chosen, self._init(), mount_point, *argv)]

    def _init(self):
        self._daemon.require_running()  # Otherwise the id could be another process's by now.
        return self.pid

    def _find_init(self):
        self._daemon.require_running()
        found = commands.run(tools.find("pgrep"), "-P", self._daemon.process.pid, "-x", "systemd", check=False)
        return int(found.stdout or 0)

    def _has_booted(self):
        return self.run("systemctl", "is-system-running", "--wait", check=False).stdout.strip() in {
            "running",
            "degraded",
        }
