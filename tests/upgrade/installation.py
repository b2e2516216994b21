"""A cluster and a node as an earlier release has left them: by running it, or from its stored sample."""

import contextlib
import json

from tests.bed import agents, controllers, controlplane, fleets, host, proxy, supply, wait
from tests.upgrade import releases, scenario, stored

PAUSED = "keel.tlspu.io/paused"


@contextlib.contextmanager
def written_by(release, directory):
    """Run the release from git history, and yield once it has stopped."""
    source = releases.install(release, directory / "release")
    with controlplane.running() as plane, empty(plane, directory) as installed:
        install_crds(plane, source)
        _create_objects(installed, release)
        installed.start(source)
        _wait_for_results(installed)
        _stop_between_runs(installed)
        yield installed


@contextlib.contextmanager
def restored(release, directory):
    sample = json.loads(stored.path(release).read_text())
    with stored.control_plane(sample) as plane, empty(plane, directory) as installed:
        stored.restore_host(sample, installed)
        yield installed


def install_crds(plane, source):
    plane.kubectl("apply", "--server-side", "--kustomize", source / "deploy/crds")
    plane.kubectl("wait", "--for=condition=Established", "--timeout=2m", "crd", "--all")


class Installation:
    def __init__(self, plane, booted, agent, controller):
        self.plane, self.host, self.agent, self.controller = plane, booted, agent, controller

    def start(self, source=None):
        self.agent.source = self.controller.source = source
        self.controller.start()
        self.agent.start(ready=False, machine_network=False)  # A sysctl of net.* needs the host's own network.

    def configs(self):
        return {each["metadata"]["name"]: each for each in self.list("nodeconfigs")}

    def list(self, plural):
        return self.plane.request("GET", f"/apis/keel.tlspu.io/v1/{plural}")["items"]

    def wait_for(self, names, condition, what):
        """Return once `condition` holds for each of these NodeConfigs and the node's entry in it."""
        behind = {}

        def holds():
            behind.clear()
            for name, config in self.configs().items():
                entry = config["status"]["nodes"].get(scenario.NODE, {})
                if name in names and not condition(config, entry):
                    behind[name] = config["status"]
            assert self.agent.process.poll() is None, "the agent has exited"
            return not behind

        try:
            wait.until(holds, what, timeout=400)
        except AssertionError as error:
            error.add_note(json.dumps(behind, indent=2))
            raise


def is_ready(config, _entry):
    wanted = {"type": "Ready", "status": "True", "observedGeneration": config["metadata"]["generation"]}
    return any(wanted.items() <= each.items() for each in config["status"]["conditions"])


@contextlib.contextmanager
def empty(plane, directory):
    """Yield a booted host, and an agent and a controller that have not started."""
    with contextlib.ExitStack() as stack:
        booted = stack.enter_context(host.running(supply.root_with_repository()))
        scenario.prepare_host(booted)
        stack.enter_context(supply.serving({"/tool": scenario.TOOL}, booted, port=scenario.DOWNLOAD_PORT))
        link = stack.enter_context(proxy.Proxy(plane, agents.shipped_kubeconfig(plane), booted))
        fleets.open_secrets(plane, scenario.NAMESPACE)
        agent = agents.Agent(
            plane, scenario.NAMESPACE, directory, host=booted, node=scenario.NODE, kubeconfig=link.kubeconfig
        )
        scenario.write_roles(agent.roles)
        controller = controllers.Controller(plane, directory, "--status-interval=100ms")
        stack.callback(controller.close)
        stack.callback(agent.close)
        yield Installation(plane, booted, agent, controller)


def _create_objects(installed, release):
    plane, inside = installed.plane, f"/api/v1/namespaces/{scenario.NAMESPACE}"
    plane.create_node(scenario.NODE, status=fleets.READY)
    secret = {"metadata": {"name": "login"}, "stringData": {"password": scenario.PASSWORD}}
    plane.request("POST", f"{inside}/secrets", secret)
    plane.request("POST", f"{inside}/configmaps", {"metadata": {"name": "trigger"}})
    for name, spec in scenario.configs(release, plane.ca_file.read_text()).items():
        installed.agent.create(name, **spec)


def _wait_for_results(installed):
    def has_failed(config, entry):
        return entry.get("lastResult") == "error" and config["status"].get("summary", {}).get("failed")

    installed.wait_for(installed.configs().keys() - scenario.PENDING, is_ready, "the release to apply its configs")
    installed.wait_for(scenario.PENDING, has_failed, "a restart and a handler to be pending")


def _stop_between_runs(installed):
    """The pending configs are being retried, and a handler that a stop cuts short is no longer pending."""
    agent = installed.agent
    # The label keeps this config from running before the agent has seen the pause.
    agent.patch_node({"metadata": {"annotations": {PAUSED: "true"}, "labels": {"paused": "true"}}})
    agent.create("zz-paused", type="nothing", nodeSelector={"matchLabels": {"paused": "true"}})
    agent.wait_for_entry("zz-paused", reason="Paused")
    agent.delete("zz-paused")
    agent.stop()
    agent.patch_node({"metadata": {"annotations": {PAUSED: None}, "labels": {"paused": None}}})
    installed.controller.stop()
