"""Digests of the code that a run depends on."""

import hashlib

from keel.registry import fingerprint
from keel.render.render import RenderedConfig


def digest(rendered: RenderedConfig) -> str:
    """Return a digest of the role, all that it uses, and the code that its modules run."""
    role = rendered.type.version.digest if rendered.type.version else fingerprint.of_builtin_role(rendered.type.role)
    return hashlib.sha256(f"{role} {fingerprint.of_keel()}".encode()).hexdigest()


def inputs(rendered: RenderedConfig) -> str:
    """Return a digest of what an observed footprint depends on."""
    rest = digest(rendered) if rendered.complete else ""
    if rendered.complete and not rendered.type.built_in:  # The role's own files may read these.
        rest += repr((rendered.node_name, rendered.jinja_data))
    return hashlib.sha256(f"{rendered.params_digest} {rest}".encode()).hexdigest()
