"""The install under examination. What several checks need is read once."""

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import dataclass

from keel.api.v1 import status
from keel.errors import KeelError
from keel.fleet import install
from keel.fleet.lookup import Scope
from keel.kube import resources
from keel.kube.client import Query
from keel.kube.resources import Object


@dataclass(frozen=True)
class Workload:
    """A component's DaemonSet or Deployment."""

    component: str
    raw: Object

    @property
    def title(self) -> str:
        return f"{self.raw['kind']} {resources.key_of(self.raw)}"

    @property
    def namespace(self) -> str:
        return str(self.raw["metadata"]["namespace"])

    @property
    def pod_spec(self) -> Object:
        return dict(self.raw["spec"]["template"]["spec"])

    @property
    def container(self) -> Object:
        return install.container(self.pod_spec, self.component)

    @property
    def lease_namespace(self) -> str:
        return (self.setting("lease-namespace") or [self.namespace])[-1]

    @property
    def config_namespace(self) -> str:
        return (self.setting("config-namespace") or [self.namespace])[-1]

    @property
    def status_mode(self) -> str:
        return (self.setting("status-mode") or ["nodes"])[-1]

    @property
    def watched_namespaces(self) -> list[str]:
        return install.watched_namespaces(self.container)

    def setting(self, flag: str) -> list[str]:
        return install.setting(self.container, flag)


class Subject:
    def __init__(self, scope: Scope) -> None:
        self.client = scope.client
        self.namespace = scope.namespace
        self.workloads = functools.cache(self._workloads)
        self.pods = functools.cache(self._pods)

    @functools.cached_property
    def config_namespace(self) -> str | None:
        """Return where the agents, or failing that the controller, read KeelConfigs, if that can be told."""
        with contextlib.suppress(KeelError):
            for each in self.workloads(install.AGENT):
                return each.config_namespace
        with contextlib.suppress(KeelError):
            return next(filter(None, (status.overview_of(raw).config_namespace for raw in self.configs)), None)
        return None

    @property
    def status_modes(self) -> set[str]:
        """Return the agents' modes. Agents that are no DaemonSet are taken to be in the controller's."""
        if daemonsets := self.workloads(install.AGENT):
            return {each.status_mode for each in daemonsets}
        return {status.overview_of(raw).status_mode or "nodes" for raw in self.configs} or {"nodes"}

    @functools.cached_property
    def configs(self) -> Sequence[Object]:
        return self.client.list(Query(resources.NODECONFIGS))

    def require(self, component: str) -> Sequence[Workload]:
        """Return the component's workloads, or raise an error that leaves the check unmade."""
        if found := self.workloads(component):
            return found
        raise KeelError(reason="NotInstalled", message=f"The {component} is not installed.")

    def _workloads(self, component: str) -> Sequence[Workload]:
        resource = resources.DAEMONSETS if component == install.AGENT else resources.DEPLOYMENTS
        return [Workload(component, raw) for raw in install.find(self.client, resource, component, self.namespace)]

    def _pods(self, component: str) -> Sequence[Object]:
        """Return the pods that are meant to be running, in the component's own namespace."""
        own = {each.namespace for each in self.workloads(component)}
        return [
            pod
            for pod in install.find(self.client, resources.PODS, component, self.namespace)
            if pod["metadata"]["namespace"] in own and install.is_meant_to_run(pod)
        ]
