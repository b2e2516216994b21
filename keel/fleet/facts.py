"""A node's facts as its agent has them, as far as the API server can tell."""

from pydantic import TypeAdapter, ValidationError

from keel.api.logrecords import HostFactsRead
from keel.errors import KeelError
from keel.facts import collect
from keel.facts.collect import HostFacts
from keel.facts.snapshot import ClusterFacts, DiskFacts, Facts
from keel.fleet import agentlog, lookup
from keel.fleet.lookup import Scope
from keel.kube import cluster
from keel.kube.errors import ApiError


def of_node(scope: Scope, name: str) -> tuple[Facts, list[str]]:
    """Return the facts, and notes that name each one that is missing or does not come from the agent's source."""
    node = lookup.node(scope.client, name)
    notes = []
    try:
        record = _host_record(scope, name)
    except KeelError as error:
        record = HostFactsRead(kernel=node.get("status", {}).get("nodeInfo", {}).get("kernelVersion", ""))
        notes += [
            error.message,
            "Only the agent knows Node.Disks, Node.Machine, Node.OS, Node.OSFamily, Node.OSVersion, Node.OSName and "
            "Cluster.ServerURL, so they are empty. Node.Kernel is the kubelet's report.",
        ]
    else:
        notes += [] if record.disks else ["Node.Machine and Node.Disks are empty: the agent is of an older release."]
    host = HostFacts(**record.model_dump(exclude={"format_version", "server_url", "disks"}), disks=_disks(record))
    node_facts = collect.node_facts(node, host)
    if not node_facts.hostname:
        notes.append("Node.Hostname is empty: the Node has no Hostname address.")
    try:
        cluster_facts = cluster.cluster_facts(scope.client)
    except ApiError as error:
        if error.status != 403:
            raise
        version = scope.client.version()
        cluster_facts = ClusterFacts(kubernetes_version=version["gitVersion"], platform=version["platform"])
        notes.append("Cluster.Name and Cluster.UID are empty: you may not read the namespace kube-system.")
    # The agent reaches the API server by another address than this command does.
    cluster_facts = cluster_facts.model_copy(update={"server_url": record.server_url})
    return Facts(node=node_facts, cluster=cluster_facts), notes


def _disks(record: HostFactsRead) -> tuple[DiskFacts, ...]:
    try:  # A later release may log more of each disk.
        return TypeAdapter(tuple[DiskFacts, ...]).validate_json(record.disks or "[]", extra="ignore")
    except ValidationError:
        message = "The disks in the agent's log cannot be read. Use the keel of the cluster's release."
        raise KeelError(reason="LogUnreadable", message=message) from None


def _host_record(scope: Scope, name: str) -> HostFactsRead:
    """Return the running container's last host facts. The previous one's may be from before a host upgrade."""
    log = agentlog.of_node(scope.client, name, scope.namespace)
    if record := next(log.newest_first(HostFactsRead), None):
        return record
    raise KeelError(
        reason="NoHostFacts",
        message=f"The log of {log.name} does not hold the host's facts. A new agent pod logs them as it starts.",
    )
