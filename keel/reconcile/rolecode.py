"""Digests of the code that a run depends on."""

import functools
import hashlib

from keel import resources
from keel.plan.render import Plan
from keel.registry import fingerprint
from keel.registry.catalog import Registry


class RoleCode:
    """Serves one pass. The roles are read at most once, and only if a config needs it."""

    def __init__(self, registry: Registry) -> None:
        self._builtin_roles = functools.cache(fingerprint.of_builtin_roles)
        self._all_roles = functools.cache(functools.partial(fingerprint.of_all_roles, registry))

    def of(self, plan: Plan) -> str:
        return self._builtin_roles() if plan.type.role.parent == resources.ROLES else self._all_roles()

    def inputs(self, plan: Plan) -> str:
        """Return what a sighting of the footprint holds good for."""
        return hashlib.sha256(f"{plan.params_digest} {self.of(plan) if plan.complete else ''}".encode()).hexdigest()
