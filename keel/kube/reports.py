"""Read, write and delete one node's NodeReport."""

from collections.abc import Callable

from keel.api.v1 import nodereport
from keel.api.v1.nodereport import NodeReportSpec
from keel.kube.client import Client
from keel.kube.errors import Ignoring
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
        with Ignoring("NotFound"):
            raw = self._client.get(REPORTS, self._name)
            self._version = raw["metadata"]["resourceVersion"]
            return nodereport.spec_of(raw)
        self._version = ""
        return None

    def write(self, spec: NodeReportSpec) -> None:
        """Store the whole report. After an ApiError it may have arrived, and writing it again is safe."""
        with Ignoring(404, 409):
            self._put(spec)
            return
        self.read()
        self._put(spec)

    def delete(self) -> None:
        with Ignoring(404):
            self._client.delete(REPORTS, self._name)

    def _put(self, spec: NodeReportSpec) -> None:
        owner = {"apiVersion": NODES.version, "kind": NODES.kind, "name": self._name, "uid": spec.node_uid}
        metadata: Object = {"name": self._name, "ownerReferences": [owner]}
        if self._version:
            metadata["resourceVersion"] = self._version
        send = self._client.replace if self._version else self._client.create
        stored = send(REPORTS, REPORTS.body(metadata, spec.to_json()), metadata_only=True)
        self._version = stored["metadata"]["resourceVersion"]
