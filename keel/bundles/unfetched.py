"""Checking a config whose bundle is not at hand."""

from keel.api.v1.nodeconfig import NodeConfig
from keel.errors import InputError
from keel.registry.catalog import Registry
from keel.render import validate


class _NoTypes(Registry):
    """Not even a built-in type is known, since the bundle may have a role of that name."""

    def find(self, name: str) -> None:
        return None


NO_TYPES = _NoTypes((), {})


def problems(config: NodeConfig, registry: Registry) -> list[InputError]:
    """Return the config's faults. With NO_TYPES, those of the type and its params are left to the agents."""
    found = validate.problems(config, registry)
    return [each for each in found if registry is not NO_TYPES or each.reason != "UnknownType"]
