"""A host with its agent, its units' own record of their starts, and places where a change can be held."""

import contextlib
import functools
import os
import signal
from dataclasses import dataclass

from tests.bed import agents, fleets, host, proxy
from tests.chaos import apps

NAMESPACE = "default"
PATIENCE = 600
"""Seconds for any one wait. It only ends a run that is stuck."""
PAUSE_SCRIPT = """#!/bin/sh
hold="/srv/holds/$1-$2"
if [ -e "$hold" ]; then
    : >"$hold/reached"
    while [ -e "$hold" ]; do sleep 0.02; done
fi 2>/dev/null
exit 0
"""
# It keeps a digest, since the file may hold a Secret. The file is opened once, so the digest and the time agree.
RECORD = "/usr/local/bin/record-start"
RECORD_SCRIPT = """#!/bin/sh -e
exec <"$2"
written=$(stat --dereference --format=%.9Z /proc/self/fd/0)
echo "$(cat /proc/sys/kernel/random/boot_id) $(sha256sum | cut -c-64) $written $(date +%s.%N)" >>"/srv/starts/$1"
"""
UNIT = """[Service]
ExecStartPre={record} %N {path}
ExecStartPre={pause} {name} starting{suffix}
ExecStart=/bin/sleep infinity
ExecStop={pause} {name} stopping{suffix}
TimeoutSec=10min
[Install]
WantedBy=multi-user.target
"""


@dataclass(frozen=True)
class Start:
    boot_id: str
    digest: str
    """Of the file as the unit read it."""
    written: float
    time: float


@contextlib.contextmanager
def running(plane, name, directory, source):
    with (
        host.running(name=name, prepare=_prepare) as booted,
        proxy.Proxy(plane, agents.shipped_kubeconfig(plane)) as link,
    ):
        plane.create_node(name, status=fleets.READY)
        options = {"host": booted, "node": name, "kubeconfig": link.kubeconfig, "source": source}
        agent = agents.Agent(plane, NAMESPACE, directory / name, **options)
        agent.patience = PATIENCE
        apps.write_role(agent.roles)
        with contextlib.closing(agent):
            yield Node(name, booted, agent.start(ready=False), link)


class Node:
    def __init__(self, name, booted, agent, link):
        self.name, self.host, self.agent, self.link = name, booted, agent, link

    def content(self, app):
        return (self.host.root / app.path[1:]).read_text()

    def texts(self, paths):
        return {path: (self.host.root / path[1:]).read_text() for path in paths}

    def state(self, unit):
        asked = ("show", "--value", "--property=ActiveState", "--property=UnitFileState", unit)
        return set(self.host.run("systemctl", *asked).stdout.split())

    def starts(self, unit):
        lines = map(str.split, (self.host.root / "srv/starts" / unit).read_text().splitlines())
        return [Start(boot_id, digest, float(written), float(time)) for boot_id, digest, written, time in lines]

    def hold(self, app, moment):
        """Stop the app's change at this moment, until `release`. Return a function that tells if it has got there."""
        hold, before = self.host.root / "srv/holds" / f"{app.name}-{moment}", self.content(app)
        hold.mkdir()
        if moment == apps.WRITTEN:  # A built-in type cannot be held here, and the fault has to be quick.
            return lambda: self.content(app) != before
        reached = hold.with_name(hold.name.replace(apps.BACK, "")) / "reached"
        return lambda: moment == apps.AT_ONCE or reached.exists()

    def release(self):
        for hold in (self.host.root / "srv/holds").iterdir():
            hold.rename(self.host.root / "srv/released" / os.urandom(8).hex())

    def kill_host(self):
        """No unit is stopped, and no process is warned. What was written stays, as the kernel lives on."""
        os.kill(self.host.pid, signal.SIGKILL)
        self.power_off()

    def power_off(self):
        self.release()
        self.host.power_off()
        self.agent.process.wait(timeout=PATIENCE)

    def recover(self):
        self.link.recover()
        if self.host.pid is None:
            self.host.boot()
        if self.agent.process.returncode is not None:  # An agent that has exited by itself is not started again.
            self.agent.start(ready=False)


def _prepare(root):
    for directory in (apps.DIRECTORY, "/srv/holds", "/srv/released", "/srv/starts"):
        (root / directory[1:]).mkdir()
    for path, script in ((apps.PAUSE, PAUSE_SCRIPT), (RECORD, RECORD_SCRIPT)):
        (root / path[1:]).write_text(script)
        (root / path[1:]).chmod(0o755)
    units = root / "etc/systemd/system"
    for app in apps.APPS.values():
        unit_text = functools.partial(UNIT.format, pause=apps.PAUSE, name=app.name)
        for path in app.paths:
            (root / path[1:]).write_text(apps.VENDOR)
        if isinstance(app, apps.AppWithSteps):
            (root / app.extra_path[1:]).write_text(apps.VENDOR)
            (units / app.daemon("")).write_text(unit_text(record="/bin/true", path="", suffix="-daemon"))
        for unit, (path, suffix) in app.readers.items():
            (units / f"{unit}.service").write_text(unit_text(record=RECORD, path=path, suffix=suffix))
            (units / f"multi-user.target.wants/{unit}.service").symlink_to(f"../{unit}.service")
