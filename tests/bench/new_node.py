"""A node that joins a cluster with a taint, and is timed until the controller lifts it."""

import contextlib
import hashlib
import io
import os
import time

from keel.api.v1 import nodeconfig
from tests import samples
from tests.bed import controlplane, fleets, tools
from tests.bench.files import BenchError
from tests.upgrade import installation, releases, scenario

UNITS = [f"bench{index}" for index in range(5)]


def missing(release):
    """Return why today's source cannot be compared with this release here, if it cannot."""
    if not releases.is_in_history(release):
        return f"git has no commit {release}"
    if os.geteuid():
        return "booting a host needs root"
    try:
        tools.find("systemd-nspawn")
    except tools.MissingError as error:
        return f"booting a host needs {error}"
    return None


def time_joining(directory, release=None):
    """Return the seconds from just before the Node's registration until it has no taint."""
    source = releases.install(release, directory / "release") if release else None
    with (
        contextlib.redirect_stdout(io.StringIO()),  # The processes' logs are printed as they close.
        controlplane.running() as plane,
        installation.empty(plane, directory) as installed,
    ):
        installation.install_crds(plane, source or tools.REPOSITORY)
        agent, host = installed.agent, installed.host
        _prepare(host)
        before = {unit: host.invocation_id(unit) for unit in UNITS}
        specs, texts = _configs()
        for name, spec in specs.items():
            agent.create(name, requiredForScheduling=True, **spec)
        agent.source = installed.controller.source = source
        installed.controller.start().wait(installed.controller.is_leader, "the controller to lead")

        taint = {"key": nodeconfig.UNCONFIGURED_TAINT, "effect": "NoSchedule"}
        node = {"metadata": {"name": agent.node}, "spec": {"taints": [taint]}, "status": fleets.READY}
        started = time.perf_counter()
        plane.request("POST", "/api/v1/nodes", node)
        agent.start(ready=False, machine_network=False)
        agent.wait(lambda: _is_lifted(agent), "the taint to be lifted")
        seconds = time.perf_counter() - started

        wrong = [path for path, text in texts.items() if not _has(host.root / path.lstrip("/"), text)]
        wrong += [unit for unit in UNITS if host.invocation_id(unit) in ("", before[unit])]
        if wrong:
            raise BenchError(f"The taint was lifted before these were written or restarted: {', '.join(wrong)}.")
        return seconds


def _prepare(host):
    for unit in UNITS:
        host.add_unit(unit, samples.KEEP_RUNNING)
    for index in range(4):
        for name, text in ((f"lines{index}", "limit 1"), (f"blocks{index}", "first"), (f"merged{index}.yaml", "a: 1")):
            (host.root / "etc/site" / name).write_text(f"{text}\n")


def _is_lifted(agent):
    if failed := agent.logged("run finished", result="error"):
        raise BenchError(f"A run of the agent failed: {failed[0]}")
    taints = agent.plane.request("GET", f"/api/v1/nodes/{agent.node}")["spec"].get("taints", [])
    return all(each["key"] != nodeconfig.UNCONFIGURED_TAINT for each in taints)


def _has(path, text):
    return path.exists() and text in path.read_text()


def _configs():
    """Return 30 specs by name, and a text that each leaves on the host by its path."""
    specs, texts = {}, {}

    def add(type, file, text, services=(), **params):
        specs[f"{type.replace('_', '-')}-{len(specs):02}"] = {"type": type, "params": params, "services": [*services]}
        texts[file] = text

    def edit(type, name, text, services=(), **params):
        add(type, f"/etc/site/{name}", text, services, path=f"/etc/site/{name}", **params)

    download = {"url": f"http://127.0.0.1:{scenario.DOWNLOAD_PORT}/tool"}
    download["sha256"] = hashlib.sha256(scenario.TOOL).hexdigest()
    for index, unit in enumerate(UNITS):
        edit("file", f"{unit}.conf", scenario.NODE, [unit], content="node = {{ .Node.Name }}\n")
        edit("file", f"plain{index}", "plain", content="plain\n" * 100)
    for index in range(4):
        edit("line", f"lines{index}", "limit 2", line="limit 2", match="^limit ")
        edit("block", f"blocks{index}", "one\ntwo\n", content="one\ntwo\n")
        edit("config_merge", f"merged{index}.yaml", "maxPods: 250", content="maxPods: 250\n")
        path = f"/etc/site/scripted{index}"
        add("script", path, "ran", check=f"test -e {path}", apply=f"echo ran >{path}")
    for index in range(2):
        edit("download", f"tool{index}", scenario.TOOL.decode(), mode="0755", **download)
        unit = {"unit": f"own{index}.service", "content": samples.KEEP_RUNNING}
        add("systemd_unit", f"/etc/systemd/system/{unit['unit']}", samples.KEEP_RUNNING, **unit)
    return specs, texts
