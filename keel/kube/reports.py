"""Read, write and delete one node's NodeReport."""

from collections.abc import Callable

from keel.api.v1 import nodeconfig, nodereport
from keel.api.v1.nodereport import NodeReportSpec
from keel.kube.client import Client
from keel.kube.errors import ApiError
from keel.kube.resources import NODES, REPORTS, Object
from keel.kube.watch import Watch


class OwnReport:
    """This node's NodeReport. Only `is_as_left` may be called from any thread."""

    def __init__(self, client: Client, node_name: str) -> None:
        self._client = client
        self._name = node_name
        self._version = ""
        self._watch: Watch | None = None

    def follow(self, on_deletion: Callable[[], None]) -> None:
        def changed(key: str) -> None:
            if key and watch.get(key) is None:
                on_deletion()

        watch = self._watch = Watch(
            self._client,
            REPORTS,
            name=self._name,
            metadata_only=True,
            transform=lambda raw: {"version": raw["metadata"]["resourceVersion"]},
            on_change=changed,
        )
        watch.start()

    def stop(self) -> None:
        if self._watch:
            self._watch.stop()

    def is_as_left(self) -> bool:
        """Return False if the watch shows another version than the one last read or written, even by lagging."""
        if self._watch is None or not self._watch.synced.is_set():
            return True
        return bool((self._watch.get(self._name) or {}).get("version", "") == self._version)

    def read(self) -> NodeReportSpec | None:
        try:
            raw = self._client.get(REPORTS, self._name)
        except ApiError as error:
            if error.reason != "NotFound":
                raise
            self._version = ""
            return None
        self._version = raw["metadata"]["resourceVersion"]
        return nodereport.spec_of(raw)

    def write(self, spec: NodeReportSpec) -> None:
        """Store the whole report. After an ApiError it may have arrived, and writing it again is safe."""
        try:
            self._put(spec)
        except ApiError as error:
            if error.status not in (404, 409):
                raise
            self.read()
            self._put(spec)

    def delete(self) -> None:
        try:
            self._client.delete(REPORTS, self._name)
        except ApiError as error:
            if error.status != 404:
                raise

    def _put(self, spec: NodeReportSpec) -> None:
        owner = {"apiVersion": NODES.version, "kind": NODES.kind, "name": self._name, "uid": spec.node_uid}
        metadata: Object = {"name": self._name, "ownerReferences": [owner]}
        body = {
            "apiVersion": nodeconfig.API_VERSION,
            "kind": REPORTS.kind,
            "metadata": metadata,
            "spec": spec.to_json(),
        }
        if self._version:
            metadata["resourceVersion"] = self._version
        send = self._client.replace if self._version else self._client.create
        self._version = send(REPORTS, body, metadata_only=True)["metadata"]["resourceVersion"]
