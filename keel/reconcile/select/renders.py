"""Each config as rendered, kept for as long as its spec and the facts last, and the claims that follow from it."""

import contextlib
import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from keel.api.v1.nodeconfig import ConfigRef, NodeConfig
from keel.errors import KeelError
from keel.facts.snapshot import Facts
from keel.host import footprint
from keel.reconcile import faults
from keel.reconcile.select.ownership import Claim, Claims
from keel.reconcile.select.resolve import Resolved
from keel.reconcile.select.types import Types
from keel.registry.catalog import Registry
from keel.registry.types import ConfigType
from keel.render import render
from keel.render.render import RenderedConfig
from keel.state.journal import Journal, Record

_KEPT_RENDERINGS = 2  # The present revision, and the last completed one of a rollout.


@dataclass(frozen=True)
class _Rendered:
    ref: ConfigRef
    generation: int
    revision: str
    facts: Facts
    role: ConfigType | KeelError | None
    rendered: RenderedConfig | KeelError | None

    def is_of(self, resolved: Resolved, facts: Facts, role: ConfigType | KeelError | None) -> bool:
        wanted = resolved.ref, resolved.candidate.generation, resolved.revision
        # A malformed config has no revision, and a KeelConfig can change what is wrong with it.
        same = self.facts is facts and self.role is role
        return bool(self.revision) and same and (self.ref, self.generation, self.revision) == wanted


class Renderer:
    def __init__(self, root: Path, types: Types, journal: Journal, *, drop_key: bool = False) -> None:
        self.claims = Claims()
        self._root = root
        self.types = types
        self._journal = journal
        self._drop_key = drop_key
        self._rendered: dict[str, list[_Rendered]] = {}
        self._rendered_configs: dict[str, RenderedConfig] = {}
        self._awaited: dict[str, tuple[RenderedConfig, Claim]] = {}

    @property
    def registry(self) -> Registry:
        return self.types.registry

    def refresh_types(self, configs: Iterable[NodeConfig | KeelError]) -> None:
        """Read these configs' added roles again. What was rendered for another version is rendered anew."""
        self.types.refresh({each.spec.type for each in configs if isinstance(each, NodeConfig)})

    def render(self, resolved: Resolved, facts: Facts) -> RenderedConfig | KeelError | None:
        """Render a config that selects this node. Return None if spec.when is false."""
        ref = resolved.ref
        if any(each.ref != ref for each in self._rendered.get(ref.key, ())):
            self.forget(ref.key)
        kept, config = self._rendered.get(ref.key, []), resolved.candidate.config
        role = None if isinstance(config, KeelError) else self.types.find(config)
        known = next((each for each in kept if each.is_of(resolved, facts, role)), None) or _Rendered(
            ref, resolved.candidate.generation, resolved.revision, facts, role, self._render(resolved, facts)
        )
        others = [each for each in kept if each is not known] if resolved.rolls_out else []
        self._rendered[ref.key] = [known, *others][:_KEPT_RENDERINGS]
        return known.rendered

    def prepare(self, resolved: Resolved, facts: Facts, *, held: bool = False) -> RenderedConfig | KeelError | None:
        """Render the config and stake its claim. One that a rollout holds back keeps the claim that it had."""
        key, rendered = resolved.ref.key, self.render(resolved, facts)
        self._rendered_configs.pop(key, None)
        self._awaited.pop(key, None)
        if isinstance(rendered, RenderedConfig) and held:
            self._awaited[key] = rendered, self._claim(resolved, rendered)
        elif isinstance(rendered, RenderedConfig):
            self._rendered_configs[key] = rendered
        if resolved.audit or rendered is None:
            self.claims.stake(key, None)
        elif key in self._rendered_configs:
            self.claims.stake(key, self._claim(resolved, self._rendered_configs[key]))
        elif self.claims.get(key) is None:  # A mistake in a config does not hand its paths to another.
            owned = footprint.realpaths(self._root, self.record(key).owns)
            self.claims.stake(key, Claim(resolved.candidate.seniority, "", owned, frozenset()))
        return rendered

    def rendered(self, key: str) -> RenderedConfig | None:
        return self._rendered_configs.get(key)

    def rendered_configs(self) -> dict[str, RenderedConfig]:
        """Return the configs that are enforced on this node, or will be once it is admitted."""
        enforced = {key: rendered for key, rendered in self._rendered_configs.items() if self.claims.get(key)}
        return enforced | {key: rendered for key, (rendered, _) in self._awaited.items()}

    def interest(self, key: str) -> Claim | None:
        """Return a config's claim, with the paths that it waits for. Another's revert must leave them all alone."""
        staked = self.claims.get(key)
        if key not in self._awaited:
            return staked
        _, awaited = self._awaited[key]
        return dataclasses.replace(awaited, owns=awaited.owns | staked.owns) if staked else awaited

    def interests(self) -> dict[str, frozenset[str]]:
        return {key: claim.paths for key in self._rendered if (claim := self.interest(key))}

    def add_conflict(self, key: str, other: str, digest: str) -> None:
        if claim := self.claims.get(key):
            self.claims.stake(key, dataclasses.replace(claim, conflicts={**claim.conflicts, other: digest}))

    def forget(self, key: str) -> None:
        self._rendered.pop(key, None)
        self._awaited.pop(key, None)
        self._rendered_configs.pop(key, None)
        self.claims.stake(key, None)

    def _render(self, resolved: Resolved, facts: Facts) -> RenderedConfig | KeelError | None:
        config, inputs = resolved.candidate.config, resolved.candidate.inputs
        if isinstance(config, KeelError):
            return config
        known = inputs if isinstance(inputs, tuple) else ()
        try:
            if not render.applies(config, facts, known):
                return None
            return render.render(config, self.types.of(config), facts, known, drop_key=self._drop_key)
        except Exception as error:
            return faults.explain(error, [resolved.ref.key])

    def _claim(self, resolved: Resolved, rendered: RenderedConfig) -> Claim:
        conflicts = self.record(resolved.ref.key).conflicts if rendered.edited_paths or not rendered.complete else {}
        owns, edits = (
            footprint.realpaths(self._root, rendered.owned_paths or ()),
            footprint.realpaths(self._root, rendered.edited_paths),
        )
        return Claim(resolved.candidate.seniority, rendered.params_digest, owns, edits, conflicts)

    def record(self, key: str) -> Record:
        with contextlib.suppress(KeelError):  # The run reports a record that cannot be read.
            if record := self._journal.read(key):
                return record
        return Record(config=key)
