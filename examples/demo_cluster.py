"""A throwaway cluster whose nodes are directories.

`make demo-cluster` takes the quickstart through it. `make demo-shell` opens the shell of docs/tutorial.md in it.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from keel.errors import KeelError
from keel.host import health
from tests.bed import commands, controlplane, tools, wait
from tests.bed.janitor import Janitor

NODE = "demo-node"
TUTORIAL_NODES = ("node-1", "node-2", "node-3")
PROMPT = "(demo) $ "
KEEL = Path(sys.executable).with_name("keel")


def say(text):
    print(f"\n{text}", flush=True)


def kubectl(plane, *args):
    say(f"$ kubectl {shlex.join(args)}")
    print(plane.kubectl(*args).rstrip())


def cat(path):
    say(f"$ cat {path}")
    print(path.read_text(), end="")


def environment(plane):
    """Leave out the user's own settings for Keel, which could name a real cluster or state directory."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("KEEL_")}
    return inherited | {"KUBECONFIG": str(plane.kubeconfig), "KUBECACHEDIR": str(plane.directory / "kubectl")}


def start(plane, janitor, log, *arguments):
    own = {"TMPDIR": str(janitor.directory())}
    return commands.Daemon([KEEL, *arguments], log, janitor, env=environment(plane) | own)


def add_node(plane, janitor, root):
    """Make a Node of the directory's name, and return its agent."""
    status = {
        "addresses": [{"type": "Hostname", "address": root.name}],
        "conditions": [{"type": "Ready", "status": "True"}],
    }
    plane.create_node(root.name, status=status)
    return start(plane, janitor, root.with_suffix(".log"), "agent", "--node-name", root.name, "--host-root", root)


def make_root(root):
    """Give a directory this machine's sh and grep, since a health check runs inside it."""
    for name in ("bin", "etc"):
        (root / name).mkdir(parents=True)
    for name in ("sh", "grep"):
        program = tools.find(name)
        shutil.copy(program, root / "bin" / name)
        for library in re.findall(r"(/\S+) \(0x", commands.run(tools.find("ldd"), program, check=False).stdout):
            copy = root / library.lstrip("/")
            if not copy.exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(library, copy)
    if fault := health.try_command(root, "echo a | grep a", 30, lambda: False):
        raise tools.MissingError(f"to run sh and grep in a chroot, but {fault.what}: {fault.output}")


def show_status(plane, agent, generation):
    def reported():
        agent.require_running()
        entry = plane.get("nodeconfig", "motd").get("status", {}).get("nodes", {}).get(NODE, {})
        return entry.get("observedGeneration") == generation and entry

    entry = wait.until(reported, "the agent to report")
    kubectl(plane, "get", "nc", "motd", "-o", "jsonpath-as-json={.status.nodes}")
    if entry["lastResult"] != "success":
        sys.exit(f"The run failed: {entry['message']}")


def quickstart(plane, janitor):
    root = janitor.directory() / NODE
    root.mkdir()
    motd = root / "etc/motd"
    say(f"$ keel agent --node-name {NODE} --host-root {root} &")
    agent = add_node(plane, janitor, root)

    kubectl(plane, "apply", "-f", "examples/quickstart")
    show_status(plane, agent, generation=1)
    cat(motd)

    say("A shorter interval brings another run, which finds nothing to change.")
    kubectl(plane, "patch", "nc", "motd", "--type=merge", "-p", json.dumps({"spec": {"interval": "2s"}}))
    show_status(plane, agent, generation=2)

    say(f"Deleting {motd} by hand. The next run puts it back.")
    motd.unlink()
    wait.until(motd.exists, "the agent to restore the file")
    cat(motd)
    return [agent]


def shell(plane, janitor):
    home = janitor.directory()
    shutil.copytree(tools.REPOSITORY / "examples/tutorial", home, dirs_exist_ok=True)
    for name in TUTORIAL_NODES:
        make_root(home / name)
    print(f"Starting the controller, and agents for {', '.join(TUTORIAL_NODES)}.", flush=True)
    plane.request("POST", "/api/v1/namespaces", {"metadata": {"name": "keel-system"}})
    daemons = [start(plane, janitor, home / "controller.log", "controller")]
    daemons += [add_node(plane, janitor, home / name) for name in TUTORIAL_NODES]

    def are_up():
        for daemon in daemons:
            daemon.require_running()
        leases = plane.request("GET", "/apis/coordination.k8s.io/v1/namespaces/keel-system/leases")["items"]
        return leases and all("host facts" in agent.log.read_text() for agent in daemons[1:])

    wait.until(are_up, "the controller and the agents to start")
    print("This shell uses the demo cluster. Type exit to remove it.", flush=True)
    path = os.pathsep.join([str(KEEL.parent), str(tools.find("kubectl").parent), os.environ["PATH"]])
    own = {"PATH": path, "PS1": PROMPT, "PROMPT_COMMAND": "", "HISTFILE": str(home / ".history")}
    # A start-up file could point KUBECONFIG back at a real cluster.
    subprocess.run([tools.find("bash"), "--norc"], cwd=home, env=environment(plane) | own, check=False)
    return daemons


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shell", action="store_true", help="start the controller and three agents, and open a shell")
    demo = shell if parser.parse_args().shell else quickstart
    print("Starting etcd and kube-apiserver.", flush=True)
    with controlplane.running() as plane, Janitor() as janitor:
        plane.install_crds()
        daemons = demo(plane, janitor)
        for daemon in daemons:
            daemon.process.terminate()
        for daemon in daemons:
            daemon.process.wait(timeout=60)


if __name__ == "__main__":
    try:
        main()
    except tools.MissingError as error:
        sys.exit(f"This demo needs {error}.")
    except KeelError as error:
        sys.exit(error.message)
    except KeyboardInterrupt:
        sys.exit(130)
