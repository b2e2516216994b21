"""What a cluster's operator does, with kubectl and keel alone."""

import json
import os
import sys
from pathlib import Path

import keel
from tests import samples
from tests.bed import commands, tools, wait

NAMESPACE = "keel-system"
IMAGE = f"localhost/keel:{keel.__version__}"
EXTENDED_IMAGE = "localhost/keel-site:1"
AGENT, CONTROLLER = "daemonset/keel-agent", "deployment/keel-controller"
PATIENCE = "--timeout=150s"


class Operator:
    def __init__(self, cluster):
        self.cluster = cluster

    def kubectl(self, *args, **options):
        return self.cluster.plane.kubectl(f"--namespace={NAMESPACE}", *args, **options)

    def keel(self, *args, check=True):
        environment = os.environ | {"KUBECONFIG": str(self.cluster.plane.kubeconfig), "COLUMNS": "200"}
        return commands.run(Path(sys.executable).with_name("keel"), *args, env=environment, check=check)

    def get(self, *what):
        return json.loads(self.kubectl("get", *what, "--output=json"))

    def install(self, directory):
        self.kubectl("apply", "--kustomize", tools.REPOSITORY / directory)
        self.wait_for_rollout()

    def wait_for_rollout(self):
        for workload in (AGENT, CONTROLLER):
            try:
                self.kubectl("rollout", "status", workload, PATIENCE)
            except Exception as error:
                error.add_note(self.report())
                raise

    def run_as_unknown_user(self, workload):
        """Give the pods a user that the image does not know, as OpenShift does."""
        user = {"runAsUser": 1000650000, "runAsGroup": 0}
        self.kubectl(
            "patch", workload, "--patch", json.dumps({"spec": {"template": {"spec": {"securityContext": user}}}})
        )

    def apply(self, name, type="file", **spec):
        self.cluster.plane.apply(samples.nodeconfig(name, NAMESPACE, type, **spec))

    def converge(self, name, type="file", **spec):
        """Apply a NodeConfig, wait until it is Ready, and return the node's entry."""
        self.apply(name, type, **spec)
        self.kubectl("wait", "--for=condition=Ready", f"nc/{name}", PATIENCE)
        return self.entry(name)

    def entry(self, name):
        return self.get(f"nc/{name}").get("status", {}).get("nodes", {}).get(self.cluster.node.name, {})

    def run_again(self, name):
        """Return the entry of one more run."""
        before = self.entry(name).get("runRequestedAt")
        self.keel("run", name, "--namespace", NAMESPACE)
        wait.until(lambda: self.entry(name).get("runRequestedAt") != before, f"the requested run of {name}", 150)
        return self.entry(name)

    def agent_pod(self):
        (pod,) = self.get("pods", "--selector=app.kubernetes.io/component=agent")["items"]
        return pod

    def inside(self, workload, *argv):
        return self.kubectl("exec", workload, "--", *argv)

    def report(self):
        questions = [
            ("get", "pods"),
            ("get", "events", "--field-selector=type=Warning,reason!=MissingClusterDNS"),
            ("get", "nodeconfigs", "--output=jsonpath={.items[*].status}"),
            *(("logs", workload, "--tail=30", "--pod-running-timeout=1s") for workload in (AGENT, CONTROLLER)),
        ]
        return "\n".join(self.kubectl(*question, check=False) for question in questions)
