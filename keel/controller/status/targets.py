"""What a stored NodeConfig now asks of the nodes."""

from datetime import datetime

from keel.api.v1 import revision
from keel.controller.cache.nodeconfig import CachedConfig
from keel.controller.status.conditions import ConfigTarget
from keel.controller.writing import NotYetError
from keel.errors import KeelError
from keel.kube.triggers import Triggers


def of(stored: CachedConfig, triggers: Triggers) -> ConfigTarget:
    """Return the config's revision and how it is to be run. Raises NotYetError while an input is not known."""
    suspended = stored.raw_spec.get("suspend") is True
    if stored.reverting:
        return ConfigTarget(stored.generation, revision.of_revert(stored.ref.uid), suspended=suspended, reverting=True)
    if isinstance(stored.spec, KeelError):
        return ConfigTarget(stored.generation, stored.spec)
    try:
        inputs = triggers.versions(stored.ref.namespace, stored.inputs())
    except KeelError as error:
        return ConfigTarget(stored.generation, error)
    if inputs is None:
        raise NotYetError
    current = revision.of(stored.ref.uid, stored.spec, inputs)
    is_first = stored.generation == 1 and not inputs and stored.status.get("revision") in (None, current)
    return ConfigTarget(
        stored.generation,
        current,
        suspended=suspended,
        began=datetime.fromisoformat(stored.created) if is_first else None,
        audit=stored.spec.enforcement == "Audit",
        inputs=inputs,
    )
