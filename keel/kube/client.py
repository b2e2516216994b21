"""A small client for any resource: raw JSON in and out, since the generated models cost 20 MiB and much time."""

import copy
import dataclasses
import email.utils
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

from keel.kube import credentials, errors, resources, transport
from keel.kube.resources import Object, Resource
from keel.kube.transport import ApiRequest, Stream, Transport

_METADATA = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1"
_METHODS = {"read": "GET", "create": "POST", "replace": "PUT", "patch": "PATCH", "delete": "DELETE"}


@dataclass(frozen=True)
class Query:
    """Which objects to list or watch. Without a namespace, it covers them all."""

    resource: Resource
    namespace: str | None = None
    name: str | None = None
    label_selector: str = ""
    metadata_only: bool = False
    field_selector: str = ""

    def describe(self) -> str:
        """Return the words for these objects in a message."""
        return self.resource.describe(self.namespace, self.name)


@dataclass(frozen=True)
class Page:
    """Part of a list. Every page of one list has the same resource version."""

    items: list[Object]
    resource_version: str


def field_is(field: str, value: str) -> str:
    """Return a field selector that matches this value alone, whatever it holds."""
    return f"{field}=" + re.sub(r"[\\,=]", r"\\\g<0>", value)


def connect(kubeconfig: Path | None = None, context: str | None = None, *, timeout: float = 30) -> "Client":
    """Load the given file, else $KUBECONFIG, else the pod's service account, else ~/.kube/config. Sends nothing."""
    return Client(credentials.find(kubeconfig, context), timeout)


class Client:
    """Calls the API server, from any thread. Every request has a timeout, and every failure is an ApiError."""

    def __init__(self, source: credentials.CredentialSource, timeout: float) -> None:
        self._transport = Transport(source, timeout)
        self.server_url = self._transport.server_url
        self.in_cluster = source.kubeconfig is None
        self._before_write: Callable[[], None] = lambda: None

    def guarded(self, before_write: Callable[[], None]) -> Self:
        """Return a client on the same connections that calls `before_write`, which may raise, before every write."""
        other = copy.copy(self)
        other._before_write = before_write
        return other

    def close(self) -> None:
        """Drop the idle connections."""
        self._transport.close()

    def now(self) -> datetime:
        """Return the API server's time as of its latest answer, plus the time since. Sends nothing.

        The server tells whole seconds, so the local clock supplies the fraction, and stands in if no time was told.
        """
        (date, heard_at), local = self._transport.last_date, datetime.now(UTC)
        try:
            told = email.utils.parsedate_to_datetime(date).replace(tzinfo=UTC)
        except ValueError:
            return local
        earliest = told + timedelta(seconds=time.monotonic() - heard_at)
        return min(max(local, earliest), earliest + timedelta(seconds=1))

    def version(self) -> Object:
        """Return the API server's build information."""
        return self._transport.send(ApiRequest("read the API server's version", "GET", "/version"))

    def get(self, resource: Resource, name: str, *, namespace: str | None = None) -> Object:
        return self._send("read", resource, namespace, name)

    def pod_log(self, namespace: str, pod: str, container: str, *, previous: bool = False) -> str:
        """Return what the kubelet still has of a container's log, or of the one before its last restart."""
        doing = f"read the log of {resources.PODS.describe(namespace, pod)}"
        query = {"container": container, "previous": "true" if previous else ""}
        path = resources.PODS.path(namespace, pod, "log")
        return self._transport.read_text(ApiRequest(doing, "GET", path, query, accept="*/*"))

    def create(
        self, resource: Resource, body: Object, *, namespace: str | None = None, metadata_only: bool = False
    ) -> Object:
        """Store a new object, and return it as stored."""
        return self._send("create", resource, namespace, body=body, metadata_only=metadata_only)

    def replace(
        self, resource: Resource, body: Object, *, namespace: str | None = None, metadata_only: bool = False
    ) -> Object:
        """Store an object over the version that its metadata names."""
        name = body["metadata"]["name"]
        return self._send("replace", resource, namespace, name, body=body, metadata_only=metadata_only)

    def merge_patch(
        self,
        resource: Resource,
        name: str,
        patch: Object,
        *,
        namespace: str | None = None,
        subresource: str | None = None,
        metadata_only: bool = False,
    ) -> Object:
        """Apply an RFC 7386 patch: null deletes, and an omitted key stays."""
        form = "application/merge-patch+json"
        return self._send("patch", resource, namespace, name, subresource, patch, form, metadata_only)

    def json_patch(
        self,
        resource: Resource,
        name: str,
        operations: Sequence[Object],
        *,
        namespace: str | None = None,
        subresource: str | None = None,
        metadata_only: bool = False,
        options: Mapping[str, str] | None = None,
    ) -> Object:
        """Apply RFC 6902 operations, all or none. `options` are PatchOptions, such as dryRun."""
        form = "application/json-patch+json"
        return self._send("patch", resource, namespace, name, subresource, operations, form, metadata_only, options)

    def delete(self, resource: Resource, name: str, *, namespace: str | None = None) -> None:
        """Ask for one object's deletion. Finalizers may hold it back."""
        self._send("delete", resource, namespace, name)

    def evict(self, pod: Object, *, dry_run: bool = False) -> None:
        """Ask for the eviction of this very pod, and not of a later one with its name. A 429 is raised at once."""
        namespace, name, uid = (pod["metadata"][each] for each in ("namespace", "name", "uid"))
        options = {"preconditions": {"uid": uid}, "dryRun": ["All"] if dry_run else []}
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}, "deleteOptions": options}
        doing = f"evict {resources.PODS.describe(namespace, name)}"
        path = resources.PODS.path(namespace, name, "eviction")
        query = {"dryRun": "All" if dry_run else ""}  # Admission webhooks are told only of this one.
        request = ApiRequest(
            doing, "POST", path, query, body, before_write=self._before_write, retry_if_throttled=False
        )
        self._transport.send(request)

    def delete_all(self, query: Query) -> None:
        """Ask for the deletion of every object that the query covers."""
        request = _collection_request("delete", query, {})
        self._transport.send(dataclasses.replace(request, method="DELETE", before_write=self._before_write))

    def list(self, query: Query) -> Sequence[Object]:
        """Return every object that the query covers."""
        return [item for page in self.pages(query) for item in page.items]

    def pages(self, query: Query, size: int = 250) -> Iterator[Page]:
        """Yield at least one page of the current state, never of a lagging server's cache."""
        token = ""
        while True:
            request = _collection_request("list", query, {"limit": str(size), "continue": token})
            answer = self._transport.send(request)
            try:
                # Items of built-in kinds lack the two fields that they have in a watch's events.
                kind = {"apiVersion": answer["apiVersion"], "kind": answer["kind"].removesuffix("List")}
                page = Page([kind | item for item in answer["items"] or ()], answer["metadata"]["resourceVersion"])
            except (KeyError, TypeError, AttributeError):
                raise errors.bad_answer(request.doing, self.server_url) from None
            yield page
            if not (token := answer["metadata"].get("continue")):
                return

    def refuses_to_list(self, resource: Resource) -> bool:
        """Return whether the CRD or the right is missing. Any other failure may pass, and counts as no."""
        try:
            next(self.pages(Query(resource, metadata_only=True), size=1))
        except errors.ApiError as error:
            return error.status in (403, 404)
        return False

    def watch(self, query: Query, since: str, *, seconds: int, silence: float) -> Stream:
        """Open one stream of the events after version `since`, which the server ends after `seconds`."""
        options = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": since,
            "timeoutSeconds": str(seconds),
        }
        return self._transport.stream(_collection_request("watch", query, options), silence)

    def _send(
        self,
        verb: str,
        resource: Resource,
        namespace: str | None,
        name: str | None = None,
        subresource: str | None = None,
        body: object = None,
        content_type: str = transport.JSON,
        metadata_only: bool = False,
        options: Mapping[str, str] | None = None,
    ) -> Object:
        part = f"the {subresource} of " if subresource else ""
        doing = f"{verb} {part}{resource.describe(namespace, name)}"
        path = resource.path(namespace, name, subresource)
        accept = _METADATA.format("") if metadata_only else transport.JSON
        request = ApiRequest(doing, _METHODS[verb], path, options or {}, body, content_type, accept, self._before_write)
        return self._transport.send(request)


def _collection_request(verb: str, query: Query, options: Mapping[str, str]) -> ApiRequest:
    fields = [query.field_selector] if query.field_selector else []
    if query.name is not None:
        fields.append(field_is("metadata.name", query.name))
    selectors = {"labelSelector": query.label_selector, "fieldSelector": ",".join(fields)}
    accept = _METADATA.format("List" if verb == "list" else "") if query.metadata_only else transport.JSON
    path = query.resource.path(query.namespace)
    return ApiRequest(f"{verb} {query.describe()}", "GET", path, {**selectors, **options}, accept=accept)
