"""Digests of the code that a run depends on."""

import hashlib

from keel.registry import fingerprint
from keel.render.render import Plan


def digest(plan: Plan) -> str:
    """Return a digest of the role, all that it uses, and the code that its modules run."""
    role = plan.type.version.digest if plan.type.version else fingerprint.of_builtin_role(plan.type.role)
    return hashlib.sha256(f"{role} {fingerprint.of_keel()}".encode()).hexdigest()


def inputs(plan: Plan) -> str:
    """Return what a sighting of the footprint holds good for."""
    return hashlib.sha256(f"{plan.params_digest} {digest(plan) if plan.complete else ''}".encode()).hexdigest()
