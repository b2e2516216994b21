"""The cluster under test, what is asked of it, and the faults.

A killed host keeps what was written, since the kernel lives on. Power cuts need tests/vm.
"""

import collections
import contextlib
import time

from tests.bed import controllers, controlplane, fleets, proxy, wait
from tests.chaos import apps, checks, nodes

SHORT_LEASE = ("--lease-duration=6s", "--lease-renew-deadline=3s", "--lease-retry-period=500ms")
SECRETS = f"/api/v1/namespaces/{nodes.NAMESPACE}/secrets"


@contextlib.contextmanager
def running(directory, node_count, source=None):
    with controlplane.running() as plane, contextlib.ExitStack() as stack:
        plane.install_crds()
        fleets.open_secrets(plane, nodes.NAMESPACE)
        link = stack.enter_context(proxy.Proxy(plane, controllers.shipped_kubeconfig(plane)))
        flags = (*SHORT_LEASE, "--status-interval=200ms")
        controller = controllers.Controller(plane, directory, *flags, kubeconfig=link.kubeconfig, source=source)
        controller.patience = nodes.PATIENCE
        stack.callback(controller.close)
        controller.start(ready=False)
        names = (f"node-{number}" for number in range(node_count))
        joined = [stack.enter_context(nodes.running(plane, name, directory, source)) for name in names]
        yield Cluster(plane, controller, link, joined)


class Cluster:
    def __init__(self, plane, controller, link, joined):
        self.plane, self.controller, self.nodes = plane, controller, joined
        self.password = f"{apps.SECRET_PREFIX}first"
        self.values = {}
        """The value in each NodeConfig that exists, by its app."""
        self.right = {name: {apps.VENDOR} for name in apps.APPS}
        """What each app's file may hold once the cluster has settled."""
        self.changes = collections.Counter()
        """How often each app's file was asked to change in this round."""
        self.originals = {name: {apps.VENDOR} for name in apps.APPS}
        """What a revert may put back."""
        self.taken_back = collections.defaultdict(set)
        """Each app's values that were reverted or rolled back."""
        self._since_created = collections.defaultdict(set)
        self._link, self._user = link, joined[0].agent
        self._outdated = set()
        self._requests = {}
        self._broken = None
        plane.request("POST", SECRETS, {"metadata": {"name": "login"}, "stringData": {"password": self.password}})

    def configs(self):
        listed = self.plane.request("GET", "/apis/keel.tlspu.io/v1/nodeconfigs")["items"]
        return {each["metadata"]["name"]: each for each in listed}

    def make(self, change):
        app, name = apps.APPS[change.app], change.app
        if change.verb == "create":
            # An agent that never saw an orphan go still has the earlier original.
            self.originals[name] |= self.right[name]
            self._since_created[name].clear()
            self._user.create(name, **app.spec(change.value))
        elif change.verb in ("edit", "break"):
            self._user.edit(name, **app.spec(change.value))
        elif change.verb == "rotate":
            self._outdated.add(self.configs()[name]["status"]["revision"])
            self.password = f"{apps.SECRET_PREFIX}{change.value}"
            self.plane.request("PATCH", f"{SECRETS}/login", {"stringData": {"password": self.password}})
        else:
            if change.verb == "orphan":
                self._user.edit(name, deletionPolicy="Orphan")
            self._user.delete(name)
        self._expect(change)

    def take(self, step):
        app, breaks = apps.APPS[step.change.app], step.change.verb == "break"
        # A rollout takes a broken change to one node only, and the controller chooses it.
        held = self.nodes if breaks and app.rolls_out else [self.nodes[step.node]]
        holds = {node: node.hold(app, step.moment) for node in held}
        self.make(step.change)
        self._wait_closely(lambda: any(is_reached() for is_reached in holds.values()), f"a node to be {step.moment}")
        self._strike(step.fault, max(held, key=lambda node: holds[node]()))
        for node in held:
            node.release()
        if step.meanwhile:
            self.make(step.meanwhile)
        time.sleep(step.downtime)
        self._link.recover()
        if self.controller.process.returncode is not None:
            self.controller.start(ready=False)
        for each in self.nodes:
            each.recover()
        if breaks:
            self._see_rolled_back(app)

    def settle(self):
        """Return the NodeConfigs as soon as their status says that all is done."""

        def settled():
            configs = self._attend()
            return configs.keys() == self.values.keys() and all(map(self._is_ready, configs.values())) and [configs]

        return wait.until(settled, "each NodeConfig to be Ready, or gone", nodes.PATIENCE)[0]

    def _see_rolled_back(self, app):
        """Check the hosts as soon as status says that they are back, and then put the spec back too."""

        def rolled_back():
            config = self._attend()[app.name]
            return len(_rolled_back(config)) >= (1 if app.rolls_out else len(self.nodes))

        wait.until(rolled_back, f"{app.name} to be rolled back", nodes.PATIENCE)
        for node in self.nodes:
            checks.check_host(self, node, app)
        self._broken = None
        self._user.edit(app.name, **app.spec(self.values[app.name]))

    def _expect(self, change):
        name = change.app
        if change.verb != "orphan":
            self.changes[name] += 1
        if change.verb in ("create", "edit"):
            self.values[name] = change.value
            self._since_created[name].add(change.value)
        elif change.verb == "break":
            self._broken = name
            self.taken_back[name].add(change.value)
        elif change.verb != "rotate":
            del self.values[name]
        if name in self.values:
            self.right[name] = {apps.APPS[name].content(self.values[name], self.password)}
        elif change.verb == "revert":
            self.right[name] = set(self.originals[name])
            self.taken_back[name] |= self._since_created[name]

    def _strike(self, fault, node):
        strikes = {
            "kill-agent": [node.agent.kill],
            "kill-controller": [self.controller.kill],
            "kill-agent-and-controller": [node.agent.kill, self.controller.kill],
            "stop-agent": [node.agent.stop],
            "reboot": [node.power_off],
            "kill-host": [node.kill_host],
            "cut-off-agent": [node.link.refuse],
            "cut-off-all": [self._link.refuse, *(each.link.refuse for each in self.nodes)],
            "kill-api-server": [node.release, self.plane.restart_api_server],
        }
        for strike in strikes[fault]:
            strike()

    def _wait_closely(self, condition, what):
        def within_a_second():
            self._attend()
            end = time.monotonic() + 1
            while not condition():
                if time.monotonic() > end:
                    return False
                time.sleep(0.002)
            return True

        wait.until(lambda: condition() or within_a_second(), what, nodes.PATIENCE)

    def _is_ready(self, config):
        wanted = {"type": "Ready", "status": "True", "observedGeneration": config["metadata"]["generation"]}
        status = config["status"]
        return status.get("revision") not in self._outdated and any(
            wanted.items() <= each.items() for each in status["conditions"]
        )

    def _attend(self):
        """Do the one thing that Keel leaves to people: ask again for a change that a fault has rolled back."""
        for process in (self.controller, *(node.agent for node in self.nodes)):
            assert process.process.poll() is None, f"a process exited by itself, after {process.logged()[-3:]}"
        configs = self.configs()
        for name, config in configs.items():
            request = self._requests.get(config["metadata"]["uid"])
            back = {node for node, entry in _rolled_back(config).items() if entry.get("runRequestedAt") == request}
            for node in (each for each in self.nodes if each.name in back):
                checks.check_whole(node, apps.APPS[name])
            if back and name != self._broken:
                with contextlib.suppress(controlplane.RequestError):  # It has just gone.
                    self._requests[config["metadata"]["uid"]] = self._user.request_run(name)
        return configs


def _rolled_back(config):
    wanted = {"phase": "RolledBack", "observedGeneration": config["metadata"]["generation"]}
    return {node: entry for node, entry in config["status"]["nodes"].items() if wanted.items() <= entry.items()}
