"""The records in the log of a node's agent."""

import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import pydantic

from keel.api import logrecords
from keel.errors import KeelError
from keel.fleet import install
from keel.kube import client as kube
from keel.kube import resources
from keel.kube.client import Client
from keel.kube.resources import Object

R = TypeVar("R", bound=logrecords.Record)

_PAIR = re.compile(r'(?:^| )(\w+)=(?:"((?:[^"\\]|\\.)*)"|([^ ]*))')


@dataclass(frozen=True)
class AgentLog:
    client: Client
    pod: Object

    @property
    def name(self) -> str:
        return resources.key_of(self.pod)

    @property
    def has_previous(self) -> bool:
        statuses = self.pod.get("status", {}).get("containerStatuses", ())
        return any(each["name"] == install.AGENT and each.get("lastState") for each in statuses)

    def newest_first(self, kind: type[R], *, previous: bool = False) -> Iterator[R]:
        metadata = self.pod["metadata"]
        text = self.client.pod_log(metadata["namespace"], metadata["name"], install.AGENT, previous=previous)
        return filter(None, (read(kind, line) for line in reversed(text.split("\n")) if kind.event in line))


def of_node(client: Client, node: str, namespace: str) -> AgentLog:
    """Find the node's agent. `namespace` is searched too, for a user who may not look everywhere."""
    labelled = install.find(client, resources.PODS, install.AGENT, namespace, kube.field_is("spec.nodeName", node))
    pods = [pod for pod in labelled if _looks_like_an_agent(pod)]
    if not pods:
        raise KeelError(reason="NoAgent", message=f"There is no agent pod on {node}. Run: keel doctor")
    return AgentLog(client, max(pods, key=_rank))


def read(kind: type[R], line: str) -> R | None:
    """Return the line's record, if it is of this kind. Raises KeelError for a format of a later release."""
    fields = parse(line)
    if fields.get("event") != kind.event:
        return None
    if str(fields.get("format_version", 1)) != str(logrecords.VERSION):  # The first release logged version 1 unmarked.
        message = "The agent's log is in a format that this command cannot read. Use the keel of the cluster's release."
        raise KeelError(reason="LogUnreadable", message=message)
    with contextlib.suppress(pydantic.ValidationError):
        return kind.model_validate(fields)
    return None


def parse(line: str) -> dict[str, Any]:
    """Return the fields of a line of JSON or logfmt. Any other line has none that matter."""
    if line.startswith("{"):
        with contextlib.suppress(ValueError, RecursionError):
            return dict(json.loads(line))
        return {}
    return {
        key: _unescape(quoted) if quoted else bare.replace("\\n", "\n") for key, quoted, bare in _PAIR.findall(line)
    }


def _unescape(quoted: str) -> str:
    return re.sub(r"\\(.)", lambda match: "\n" if match[1] == "n" else match[1], quoted)


def _looks_like_an_agent(pod: Object) -> bool:
    """Check for hostPID and the account. Anyone can label a pod, but Pod Security keeps hostPID from tenants."""
    return bool(pod["spec"].get("hostPID")) and pod["spec"].get("serviceAccountName") == install.AGENT_ACCOUNT


def _rank(pod: Object) -> tuple[bool, bool, bool, str]:
    """Order pods: Keel's usual namespace first, then a DaemonSet's pod, then one that runs, then the newest."""
    metadata = pod["metadata"]
    owned = any(each["kind"] == "DaemonSet" for each in metadata.get("ownerReferences", ()))
    running = pod.get("status", {}).get("phase") == "Running"
    return metadata["namespace"] == install.NAMESPACE, owned, running, metadata["creationTimestamp"]
