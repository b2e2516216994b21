"""Write one node's entry in a NodeConfig's status: never another node's, and never on a re-created object."""

from keel.api.v1.nodeconfig import ConfigRef
from keel.api.v1.status import NodeEntry
from keel.errors import KeelError
from keel.kube.client import Client
from keel.kube.errors import ApiError, Ignoring
from keel.kube.resources import NODECONFIGS, Object

_ATTEMPTS = 4
_UNSET = dict.fromkeys(field.alias or name for name, field in NodeEntry.model_fields.items())


class ConfigGoneError(KeelError):
    """The NodeConfig that a result belongs to no longer exists."""

    def __init__(self, config: ConfigRef) -> None:
        super().__init__(
            reason="ConfigGone", message=f"NodeConfig {config.key} was deleted or re-created, so its result is dropped."
        )


class NodeStatusWriter:
    """Writes this node's entries. It needs the rights to get nodeconfigs and to patch nodeconfigs/status."""

    def __init__(self, client: Client, node_name: str) -> None:
        self._client = client
        self._node_name = node_name

    def write(
        self, config: ConfigRef, entry: NodeEntry, *, resource_version: str, has_summary: bool
    ) -> tuple[str, bool]:
        """Store this node's entry and no other. Return the new resource version, and whether that has a summary.

        `resource_version` may be old or empty, but must come from the object that has `config.uid`. Unless
        `has_summary`, the object had none at that version.

        Raises:
            ConfigGoneError: The NodeConfig was deleted or re-created.
            ApiError: The entry was refused, or may not have arrived. Writing it again is safe.
        """
        attempts_left = _ATTEMPTS
        while True:
            attempts_left -= 1
            try:
                stored = self._patch(config, entry, resource_version, has_summary)
                return stored["metadata"]["resourceVersion"], has_summary
            except ApiError as error:
                if error.status not in (404, 409, 422):
                    raise
                # A failed test, a missing parent and a refusal by schema or policy are all 422: the object tells which.
                current = self.read(config)
                status = current.get("status") or {}
                outdated = "nodes" not in status or ("summary" in status and not has_summary)
                if not attempts_left or not (outdated or error.status == 409):
                    raise
                resource_version, has_summary = current["metadata"]["resourceVersion"], "summary" in status

    def _patch(self, config: ConfigRef, entry: NodeEntry, resource_version: str, has_summary: bool) -> Object:
        # The server ignores a UID in a merge patch of the status, so only a version can guard one.
        if resource_version:
            with Ignoring(409):
                return self._merge(config, entry, resource_version, has_summary)
        # Any other node's write moves the version. Testing the UID instead means that nodes never compete.
        return self._replace(config, entry, has_summary)

    def _merge(self, config: ConfigRef, entry: NodeEntry, resource_version: str, has_summary: bool) -> Object:
        status: Object = {"nodes": {self._node_name: _UNSET | entry.to_json()}}
        if not has_summary:
            status["observedGeneration"] = entry.observed_generation
        patch = {"metadata": {"resourceVersion": resource_version}, "status": status}
        return self._client.merge_patch(
            NODECONFIGS, config.name, patch, namespace=config.namespace, subresource="status", metadata_only=True
        )

    def _replace(self, config: ConfigRef, entry: NodeEntry, has_summary: bool) -> Object:
        node = self._node_name.replace("~", "~0").replace("/", "~1")
        operations: list[Object] = [
            {"op": "test", "path": "/metadata/uid", "value": config.uid},
            {"op": "add", "path": f"/status/nodes/{node}", "value": entry.to_json()},
        ]
        if not has_summary:
            operations += [
                # The write that moved the version may have been the first summary. Null matches a missing key.
                {"op": "test", "path": "/status/summary", "value": None},
                {"op": "add", "path": "/status/observedGeneration", "value": entry.observed_generation},
            ]
        return self._client.json_patch(
            NODECONFIGS, config.name, operations, namespace=config.namespace, subresource="status", metadata_only=True
        )

    def read(self, config: ConfigRef) -> Object:
        """Return the whole NodeConfig, or raise ConfigGoneError."""
        with Ignoring("NotFound"):
            current = self._client.get(NODECONFIGS, config.name, namespace=config.namespace)
            if current["metadata"]["uid"] == config.uid:
                return current
        raise ConfigGoneError(config)
