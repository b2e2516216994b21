"""Shows in each KeelConfig's status whether the set has loaded."""

from datetime import datetime

from keel.api.effective.merge import SetError
from keel.api.v1 import status
from keel.api.v1.keelconfig import KeelConfigStatus
from keel.api.v1.status import Condition
from keel.controller import writing
from keel.kube.client import Client
from keel.kube.keelconfigs import KeelConfigs
from keel.kube.resources import KEELCONFIGS, Object

_KEPT = "Running agents keep the previous configuration, and none can start."


def report(client: Client, keelconfigs: KeelConfigs) -> None:
    stored, fault = keelconfigs.stored()
    for raw in stored:
        metadata, wanted = raw["metadata"], _status(raw, fault, client.now()).to_json()
        if wanted != raw["status"]:
            operations = [writing.holds(f"/metadata/{name}", metadata[name]) for name in ("uid", "generation")]
            operations.append({"op": "add", "path": "/status", "value": wanted})
            client.json_patch(
                KEELCONFIGS, metadata["name"], operations, namespace=metadata["namespace"], subresource="status"
            )


def _status(raw: Object, fault: SetError | None, now: datetime) -> KeelConfigStatus:
    generation = raw["metadata"]["generation"]
    earlier = {(each["type"], each["status"]): each for each in (raw["status"] or {}).get("conditions", ())}
    reason, message = (fault.reason, f"{fault.message} {_KEPT}") if fault else ("Loaded", "It is in use.")

    def condition(kind: str, *, holds: bool) -> Condition:
        return Condition(
            type=kind,
            status="True" if holds else "False",
            reason=reason,
            message=status.one_line(message),
            observed_generation=generation,
            last_transition_time=earlier.get((kind, str(holds)), {}).get("lastTransitionTime", now),
        )

    conditions = [condition("Ready", holds=fault is None), condition("Stalled", holds=fault is not None)]
    return KeelConfigStatus(observed_generation=generation, conditions=conditions)
