"""A control plane with the real controller, and real agents that share one namespace."""

import contextlib
import subprocess
import sys

from tests.bed import agents, controllers, controlplane, machines, needs, roots, wait, workloads

READY = {"conditions": [{"type": "Ready", "status": "True"}]}


@contextlib.contextmanager
def running(directory, *flags, maintenance=False, pods=False, controller_flags=()):
    """`flags` go to the controller and to every agent.

    `maintenance` gives them its rights. With `pods`, the fleet has `workloads`, which makes pods for a drain to evict.
    """
    needs.root()
    needs.control_plane()
    with controlplane.running() as plane, contextlib.ExitStack() as stack:
        plane.install_crds()
        if maintenance:
            workloads.allow_maintenance(plane)
        made = stack.enter_context(workloads.running(plane)) if pods else None
        yield Fleet(plane, directory, stack, flags, made, controller_flags)


@contextlib.contextmanager
def pair(directory, *flags, **options):
    """A fleet of the nodes first and second, each with its name as the label `name`."""
    with running(directory, *flags, **options) as fleet:
        for name in ("first", "second"):
            fleet.join(name, {"name": name})
        yield fleet


def open_secrets(plane, namespace):
    """Let agents and the controller use the namespace's Secrets."""
    create = ("--namespace", namespace, "create")
    users = ("--user=shipped-agent", f"--user={controllers.ACCOUNT}")
    plane.kubectl(*create, "role", "secrets", "--verb=list,watch", "--resource=secrets")
    plane.kubectl(*create, "rolebinding", "secrets", "--role=secrets", *users)


class Fleet:
    def __init__(self, plane, directory, stack, flags, pods=None, controller_flags=()):
        self.workloads = pods
        self.plane, self.namespace = plane, plane.create_namespace()
        self.agents, self.machines = [], []
        self._directory, self._stack, self._flags = directory, stack, flags
        self.controller = controllers.Controller(plane, directory, *flags, *controller_flags)
        stack.callback(self.controller.close)
        self.controller.start()

    def join(self, name, labels=None, taints=()):
        """Add a ready Node whose host has a shell, and start its agent."""
        node = {"metadata": {"name": name, "labels": labels or {}}, "spec": {"taints": list(taints)}, "status": READY}
        self.plane.request("POST", "/api/v1/nodes", node)
        directory = self._directory / name
        with needs.skip_if_missing():
            root = roots.busybox(directory / "root")
        agent = agents.Agent(self.plane, self.namespace, directory, *self._flags, node=name, root=root)
        self._stack.callback(agent.close)
        self.agents.append(agent)
        return agent.start(ready=False)

    def boot(self, name, labels=None, taints=()):
        """Add a ready Node whose host really reboots, and start its agent. `until` brings it back."""
        place = self.plane, self.namespace, self._directory / name
        machine = self._stack.enter_context(machines.running(*place, name, *self._flags, labels=labels, taints=taints))
        self.agents.append(machine.agent)
        self.machines.append(machine)
        return machine

    def until(self, condition, what, timeout=240):
        def with_all_hosts_up():
            for machine in self.machines:
                machine.come_back()
            return condition()

        return wait.until(with_all_hosts_up, what, timeout=timeout)

    def leave(self, agent):
        agent.stop()
        self.agents.remove(agent)
        self.plane.request("DELETE", f"/api/v1/nodes/{agent.node}")

    def open_secrets(self, namespace=None):
        open_secrets(self.plane, namespace or self.namespace)

    def contents(self, path):
        """Return each host's text of the file, or None."""
        files = (agent.root / path.lstrip("/") for agent in self.agents)
        return [file.read_text() if file.exists() else None for file in files]

    def condition(self, name, kind):
        """Return the condition, if it is true of the present generation."""
        stored = self.agents[0].stored(name)
        wanted = {"type": kind, "status": "True", "observedGeneration": stored["metadata"]["generation"]}
        return next((each for each in stored["status"]["conditions"] if wanted.items() <= each.items()), None)

    def wait_for(self, name, kind):
        return self.until(lambda: self.condition(name, kind), f"{name} to be {kind}")

    def wait_for_completion(self, name):
        """Return once the present spec's rollout has ended, and its revision is stored."""
        self.wait_for(name, "Ready")

        def is_stored():
            revision = self.agents[0].stored(name)["status"]["revision"]
            return any(each["spec"]["revision"] == revision for each in self.list("completedrevisions"))

        wait.until(is_stored, f"the completed revision of {name}")

    def wait_until_gone(self, name):
        def is_gone():
            return all(each["metadata"]["name"] != name for each in self.list("nodeconfigs"))

        wait.until(is_gone, f"{name} to go", timeout=120)

    def list(self, plural):
        return self.plane.request("GET", f"/apis/keel.tlspu.io/v1/{plural}")["items"]

    def keel(self, *arguments, stdin=None):
        scope = [f"--kubeconfig={self.plane.kubeconfig}", f"--namespace={self.namespace}"]
        argv = [sys.executable, "-m", "keel", *arguments, *scope]
        return subprocess.run(argv, input=stdin, capture_output=True, text=True, check=False)
