"""Digests of the code that a run depends on.

A role uses the roles that it includes or depends on, whatever else it names in a roles path, and the collections that
those name. One that includes a name made by Jinja uses every role. A collection that ansible-galaxy installed counts by
its version. A stored entry with no digest is taken to be of the version that the agent first finds.
"""

import hashlib

from keel.api.v1.nodeconfig import NodeConfig
from keel.errors import KeelError
from keel.registry import fingerprint, versions
from keel.registry.catalog import Registry
from keel.registry.versions import RoleVersion
from keel.render.rendered import RenderedStep

_SHOWN = 16  # Every entry holds one, and people compare them.


def digest(step: RenderedStep) -> str:
    """Return a digest of the role, all that it uses, and the code that its modules run."""
    role = step.type.version.digest if step.type.version else fingerprint.of_builtin_role(step.type.role)
    return hashlib.sha256(f"{role} {fingerprint.of_keel()}".encode()).hexdigest()


def inputs(step: RenderedStep) -> str:
    """Return a digest of what an observed footprint depends on."""
    rest = digest(step) if step.complete else ""
    if step.complete and not step.type.built_in:  # The role's own files may read these.
        rest += repr((step.node_name, step.jinja_data))
    return hashlib.sha256(f"{step.params_digest} {rest}".encode()).hexdigest()


def of_added_roles(config: NodeConfig | KeelError, registry: Registry) -> str | None:
    """Return the version of a config's added roles, as the registry last read them. None if it has none that load."""
    return _short([(each.name, each.digest) for each in _added_roles(config, registry)])


def of_added_files(config: NodeConfig | KeelError, registry: Registry) -> str | None:
    """Return the same without the collections and built-in roles that they use, which differ between installs."""
    own = [each for each in _added_roles(config, registry) if each.name in each.roles]
    return _short([(name, tree.digest) for each in own for name, tree in each.roles.items()])


def _added_roles(config: NodeConfig | KeelError, registry: Registry) -> list[RoleVersion]:
    if isinstance(config, KeelError) or (config.spec.source and not registry.bundle):
        return []
    found = map(registry.loaded, config.spec.types)
    in_the_spec = registry.bundle.digest if registry.bundle else None
    return [each.version for each in found if each and each.version and each.version.digest != in_the_spec]


def _short(pairs: list[tuple[str, str]]) -> str | None:
    return versions.digest_of_pairs(pairs)[:_SHOWN] if pairs else None
