"""The real controller as a process, under the rights that deploy/ gives it."""

import functools
import shutil

from tests.bed import agents, processes, tools, wait

NAMESPACE = "keel-system"
ACCOUNT = f"system:serviceaccount:{NAMESPACE}:keel-controller"


@functools.cache
def shipped_kubeconfig(plane):
    for name in ("namespace.yaml", "rbac-controller.yaml"):
        plane.kubectl("apply", "-f", tools.REPOSITORY / "deploy/base" / name)
    lease = {"verb": "create", "group": "coordination.k8s.io", "resource": "leases", "namespace": NAMESPACE}
    for right in ({"verb": "watch", "resource": "nodes"}, lease):
        wait.until(functools.partial(agents.is_allowed, plane, ACCOUNT, **right), "the controller's rights")
    # A colon would part the path in two.
    return shutil.copy(plane.user_kubeconfig(ACCOUNT), plane.directory / "controller.kubeconfig")


class Controller(processes.Process):
    """It writes to NodeConfigs in every namespace, so give it a control plane that other modules do not share."""

    def __init__(self, plane, directory, *flags, kubeconfig=None, source=None):
        super().__init__("controller", directory, source)
        self.flags = [f"--kubeconfig={kubeconfig or shipped_kubeconfig(plane)}", *flags]

    def start(self, ready=True):
        return self._launch(self._command("--http-address=127.0.0.1:0", "--log-format=json", *self.flags), ready)

    def is_leader(self):
        return self.metrics()["keel_controller_leader",] == 1

    def writes(self, key):
        return self.logged("status written", config=key)
