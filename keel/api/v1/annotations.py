"""The annotations that ask for a run, and that hold runs back."""

from collections.abc import Mapping, Sequence

RUN_REQUESTED_AT = "keel.tlspu.io/run-requested-at"
"""On a NodeConfig: any new value asks for a run. A final " on=node-a,node-b" limits it to those nodes."""
PAUSED = "keel.tlspu.io/paused"
"""On a Node: no config runs there."""
MAINTENANCE_NOW = "keel.tlspu.io/maintenance-now"
"""On a Node: its next maintenance waives the window, the backoff and another's cordon."""
CORDONED = "keel.tlspu.io/cordoned"
"""On a Node: the cordon is Keel's. Keel uncordons only while this is there."""
MAINTENANCE = "keel.tlspu.io/maintenance"
"""On a Node: the other tools' annotations and labels that Keel has set, and will remove."""

_ONLY_ON = " on="


def run_request(token: str, nodes: Sequence[str] = ()) -> str:
    return f"{token}{_ONLY_ON}{','.join(nodes)}" if nodes else token


def run_request_for(annotations: Mapping[str, str], node_name: str) -> str | None:
    """Return the request's token, if there is one for this node."""
    token, limited, nodes = annotations.get(RUN_REQUESTED_AT, "").partition(_ONLY_ON)
    if not token or (limited and node_name not in (name.strip() for name in nodes.split(","))):
        return None
    return token[-128:]  # Every node copies it into the status.


def is_paused(annotations: Mapping[str, str]) -> bool:
    """Tell whether the Node is paused. Any value but "false" pauses, so that a typo never lets a change through."""
    return PAUSED in annotations and annotations[PAUSED].strip().lower() != "false"
