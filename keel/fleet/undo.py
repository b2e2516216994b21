"""Putting an earlier spec back. It is the user's own write, so it takes the rights that any edit does."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from keel.api import managers
from keel.api.v1 import history
from keel.api.v1.history import NodeConfigRevisionSpec
from keel.errors import KeelError
from keel.fleet.history import History
from keel.kube.client import Client
from keel.kube.errors import ApiError
from keel.kube.resources import NODECONFIGS, Object

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
# By each tool: its labels and annotations, and its field managers.
_GITOPS = {
    "Flux": {
        "kustomize.toolkit.fluxcd.io/name",
        "helm.toolkit.fluxcd.io/name",
        "kustomize-controller",
        "helm-controller",
    },
    "Argo CD": {
        "argocd.argoproj.io/tracking-id",
        "argocd.argoproj.io/instance",
        "argocd-controller",
        "argocd-application-controller",
    },
}


@dataclass(frozen=True)
class Undo:
    of: History
    to: NodeConfigRevisionSpec

    @property
    def spec(self) -> Object:
        return history.restored(self.of.config["spec"], self.to.config_spec)

    def check(self, client: Client) -> None:
        """Raise KeelError if it cannot be done, and change nothing."""
        key, config = self.of.ref.key, self.of.config
        if config["metadata"].get("deletionTimestamp"):
            raise KeelError(reason="Conflict", message=f"{key} is being deleted. Create it again once it has gone.")
        self._send(client, {"dryRun": "All"})

    def carry_out(self, client: Client) -> None:
        self._send(client, {})

    def warnings(self) -> Iterator[str]:
        key, metadata = self.of.ref.key, self.of.config["metadata"]
        writers = managers.of_spec(metadata)
        marks = {*metadata.get("labels", ()), *metadata.get("annotations", ()), *(each.name for each in writers)}
        tools = [tool for tool, signs in _GITOPS.items() if marks & signs]
        for tool in tools:
            yield f"{tool} manages {key}, and its next sync will overwrite this. Revert the change in Git as well."
        if not tools and any(each.applies for each in writers):
            yield (
                f"{key} was written by server-side apply. The next one needs --force-conflicts to change what this "
                "puts back, and keeps such a field if the file lacks it. Use kubectl replace for that one edit."
            )
        if self.spec.get("suspend"):
            yield f"{key} stays suspended, so no node goes back until you clear spec.suspend."
        if level := self.spec.get("disruption"):
            yield f"{key} keeps the disruption {level}, so each node that goes back waits for maintenance."
        if not self.to.has_been_ready:
            yield f"Revision {self.to.number} never became Ready."
        if self.spec.get("valuesFrom"):
            yield "The Secrets and ConfigMaps in valuesFrom keep today's data: only the spec is put back."

    def _send(self, client: Client, options: dict[str, str]) -> None:
        ref, seen = self.of.ref, self.of.config["metadata"]
        # Not the resource version, which every node's result moves.
        tests = [{"op": "test", "path": f"/metadata/{key}", "value": seen[key]} for key in ("uid", "generation")]
        operations = [*tests, {"op": "replace", "path": "/spec", "value": self.spec}, *self._last_applied()]
        # Without Strict, a field that today's CRD lacks would be dropped in silence.
        options = options | {"fieldManager": "keel-undo", "fieldValidation": "Strict"}
        try:
            client.json_patch(NODECONFIGS, ref.name, operations, namespace=ref.namespace, options=options)
        except ApiError as error:
            if error.status not in (400, 422):
                raise
            now = client.get(NODECONFIGS, ref.name, namespace=ref.namespace)["metadata"]
            if (now["uid"], now["generation"]) != (seen["uid"], seen["generation"]):
                message = f"{ref.key} was edited meanwhile, so nothing was undone. Look at its history, and try again."
                raise KeelError(reason="Conflict", message=message) from None
            message = f"Revision {self.to.number} is not accepted today, so nothing was undone. {error.message}"
            raise KeelError(reason=error.reason, message=message) from None

    def _last_applied(self) -> list[Object]:
        """kubectl apply removes only what this annotation lists, so it would mix the next file with this spec."""
        try:
            applied = json.loads(self.of.config["metadata"]["annotations"][_LAST_APPLIED])
            applied["spec"] = history.restored(applied["spec"], self.to.config_spec)
        except (KeyError, ValueError, TypeError, AttributeError):
            return []
        path = f"/metadata/annotations/{_LAST_APPLIED.replace('/', '~1')}"
        text = json.dumps(applied, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        return [{"op": "replace", "path": path, "value": f"{text}\n"}]
