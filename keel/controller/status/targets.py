"""What a stored NodeConfig now asks of the nodes."""

from datetime import datetime

from keel.api.v1 import revision
from keel.controller.cache.nodeconfig import Stored
from keel.controller.status.conditions import Target
from keel.controller.writing import NotYetError
from keel.errors import KeelError
from keel.kube.triggers import Triggers


def of(stored: Stored, triggers: Triggers) -> Target:
    """Raises NotYetError while a trigger is not known yet."""
    suspended = stored.raw_spec.get("suspend") is True
    if stored.reverting:
        return Target(stored.generation, revision.of_revert(stored.ref.uid), suspended=suspended, reverting=True)
    if isinstance(stored.spec, KeelError):
        return Target(stored.generation, stored.spec)
    try:
        inputs = triggers.versions(stored.ref.namespace, stored.inputs())
    except KeelError as error:
        return Target(stored.generation, error)
    if inputs is None:
        raise NotYetError
    current = revision.of(stored.ref.uid, stored.spec, inputs)
    is_first = stored.generation == 1 and not inputs and stored.status.get("revision") in (None, current)
    return Target(
        stored.generation,
        current,
        suspended=suspended,
        began=datetime.fromisoformat(stored.created) if is_first else None,
        audit=stored.spec.enforcement == "Audit",
        inputs=inputs,
    )
