"""The ConfigMaps and Secrets that NodeConfigs name. Each is watched by name, and for its data only if that is used."""

import dataclasses
import functools
import threading
from collections.abc import Callable, Iterable

from keel.api.v1 import references, revision
from keel.api.v1.references import Input
from keel.api.v1.revision import InputVersion
from keel.errors import KeelError
from keel.kube import resources
from keel.kube.client import Client, Query
from keel.kube.errors import ApiError
from keel.kube.resources import Object
from keel.kube.watch import Watch


class Triggers:
    """Calls `on_change` with the key of each NodeConfig that refers to a changed object."""

    def __init__(self, client: Client, on_change: Callable[[str], None], *, with_values: bool = False) -> None:
        self._client = client
        self._with_values = with_values
        self._on_change = on_change
        self._lock = threading.Lock()
        self._watches: dict[tuple[str, Input], Watch] = {}
        self._referrers: dict[tuple[str, Input], set[str]] = {}

    def follow(self, key: str, inputs: Iterable[Input]) -> None:
        """Watch these objects for the NodeConfig, in place of those that it had."""
        wanted = {self._as_watched(key.partition("/")[0], each) for each in inputs}
        with self._lock:
            for source in wanted:
                self._referrers.setdefault(source, set()).add(key)
                if source not in self._watches:
                    self._watches[source] = self._start_watch(*source)
            for source in self._referrers.keys() - wanted:
                self._referrers[source].discard(key)
                if not self._referrers[source]:
                    del self._referrers[source]
                    self._watches.pop(source).stop()

    def versions(self, namespace: str, inputs: Iterable[Input]) -> tuple[InputVersion, ...] | None:
        """Return the versions of objects that are followed, or None while one is not known yet.

        Raises:
            KeelError: This process may not read one.
        """
        found = []
        for each in inputs:
            home, wanted = self._as_watched(namespace, each)
            with self._lock:
                watch = self._watches.get((home, wanted))
            if watch and watch.error and watch.error.status == 403:
                raise _forbidden(home, wanted, watch.error)
            if watch is None or not watch.synced.is_set():
                return None
            found.append(InputVersion(each.kind, each.name, **(watch.get(f"{home}/{wanted.name}") or {})))
        return tuple(found)

    def is_healthy(self) -> bool:
        with self._lock:
            return not any(watch.error for watch in self._watches.values())

    def stop(self) -> None:
        with self._lock:
            for watch in self._watches.values():
                watch.stop()

    def _as_watched(self, namespace: str, wanted: Input) -> tuple[str, Input]:
        home, name = references.locate(wanted.name, namespace)
        return home, Input(wanted.kind, name, wanted.has_values and self._with_values)

    def _start_watch(self, namespace: str, wanted: Input) -> Watch:
        watch = Watch(
            self._client,
            resources.INPUTS[wanted.kind],
            namespace=namespace,
            name=wanted.name,
            metadata_only=not wanted.has_values,
            transform=functools.partial(_reduce, wanted),
            on_change=functools.partial(self._changed, (namespace, wanted)),
        )
        watch.start()
        return watch

    def _changed(self, source: tuple[str, Input], _: str) -> None:
        with self._lock:
            keys = list(self._referrers.get(source, ()))
        for key in keys:
            self._on_change(key)


def read_once(client: Client, namespace: str, wanted: Input) -> InputVersion | KeelError:
    """Return an object without following it, or why this process may not read it."""
    home, name = references.locate(wanted.name, namespace)
    query = Query(resources.INPUTS[wanted.kind], home, name, metadata_only=not wanted.has_values)
    try:
        found = client.list(query)
    except ApiError as error:
        if error.status != 403:
            raise
        return _forbidden(home, dataclasses.replace(wanted, name=name), error)
    return InputVersion(wanted.kind, wanted.name, **(_reduce(wanted, found[0]) if found else {}))


def _reduce(wanted: Input, raw: Object) -> Object:
    version = {"uid": raw["metadata"]["uid"], "resource_version": raw["metadata"]["resourceVersion"]}
    return version | {"data": revision.data_of(raw)} if wanted.has_values else version


def _forbidden(namespace: str, wanted: Input, error: KeelError) -> KeelError:
    if wanted.kind != "Secret":
        return KeelError(reason="TriggerUnreadable", message=error.message)
    message = (
        f"Keel may not read the Secret {namespace}/{wanted.name}. In that namespace, add a RoleBinding of the "
        "ClusterRole keel-read-secrets to the service accounts keel-agent and keel-controller."
    )
    return KeelError(reason="SecretForbidden", message=message)
