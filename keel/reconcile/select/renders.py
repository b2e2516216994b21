"""Each config as rendered, kept for as long as its spec and the facts last, and the claims that follow from it."""

import contextlib
import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from keel.api.v1 import steps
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
from keel.render.rendered import RenderedConfig, RenderedStep
from keel.state.journal import Journal, Record

_KEPT_RENDERINGS = 2  # The present revision, and the last completed one of a rollout.


@dataclass(frozen=True)
class _Rendered:
    ref: ConfigRef
    generation: int
    revision: str
    facts: Facts
    roles: Sequence[ConfigType | KeelError | None]
    rendered: RenderedConfig | KeelError | None

    def is_of(self, resolved: Resolved, facts: Facts, roles: Sequence[ConfigType | KeelError | None]) -> bool:
        wanted = resolved.ref, resolved.candidate.generation, resolved.revision
        # A malformed config has no revision, and a KeelConfig can change what is wrong with it.
        same = self.facts is facts and list(map(id, self.roles)) == list(map(id, roles))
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
        self._awaited: dict[str, tuple[RenderedConfig, dict[str, Claim]]] = {}
        self._staked: dict[str, list[str]] = {}  # For each config, the keys of its steps that have a claim.

    @property
    def registry(self) -> Registry:
        return self.types.registry

    def refresh_types(self, configs: Iterable[NodeConfig | KeelError]) -> None:
        """Read these configs' added roles again. What was rendered for another version is rendered anew."""
        self.types.refresh({name for each in configs if isinstance(each, NodeConfig) for name in each.spec.types})

    def render(self, resolved: Resolved, facts: Facts) -> RenderedConfig | KeelError | None:
        """Render a config that selects this node. Return None if spec.when is false."""
        ref = resolved.ref
        if any(each.ref != ref for each in self._rendered.get(ref.key, ())):
            self.forget(ref.key)
        kept, config = self._rendered.get(ref.key, []), resolved.candidate.config
        roles = [] if isinstance(config, KeelError) else self.types.find(config)
        known = next((each for each in kept if each.is_of(resolved, facts, roles)), None) or _Rendered(
            ref, resolved.candidate.generation, resolved.revision, facts, roles, self._render(resolved, facts)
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
            self._awaited[key] = rendered, self._claims(resolved, rendered)
        elif isinstance(rendered, RenderedConfig):
            self._rendered_configs[key] = rendered
        if resolved.audit or rendered is None:
            self._stake(key, {})
        elif key in self._rendered_configs:
            self._stake(key, self._claims(resolved, self._rendered_configs[key]))
        elif key not in self._staked:  # A mistake in a config does not hand its paths to another.
            owned = {each.config: footprint.realpaths(self._root, each.owns) for each in self.record(key).with_steps}
            seniority = resolved.candidate.seniority
            self._stake(key, {each: Claim(seniority, "", paths, frozenset()) for each, paths in owned.items()})
        return rendered

    def rendered(self, key: str) -> RenderedConfig | None:
        return self._rendered_configs.get(key)

    def has_revision(self, key: str, revision: str) -> bool:
        """Return whether a config that selects this node still asks for that revision."""
        return any(each.revision == revision for each in self._rendered.get(key, ()))

    def step_keys(self, key: str) -> list[str]:
        return self._staked.get(key, [])

    def conflict(self, key: str) -> KeelError | None:
        """Return why the config may not run, if one of its steps has lost its claim."""
        for each in self.step_keys(key):
            if message := self.claims.conflict(each):
                return KeelError(reason="Conflict", message=message).in_step(steps.name_in(each))
        return None

    def rendered_steps(self) -> dict[str, RenderedStep]:
        """Return the steps that are enforced on this node, or will be once it is admitted."""
        enforced = (rendered for key, rendered in self._rendered_configs.items() if key in self._staked)
        awaited = (rendered for rendered, _ in self._awaited.values())
        return {step.key: step for rendered in (*enforced, *awaited) for step in rendered.steps}

    def interest(self, key: str) -> Claim | None:
        """Return a step's claim, with the paths that it waits for. Another's revert must leave them all alone."""
        staked, waiting = self.claims.get(key), self._awaited.get(steps.config_of(key))
        if not (waiting and (awaited := waiting[1].get(key))):
            return staked
        return dataclasses.replace(awaited, owns=awaited.owns | staked.owns) if staked else awaited

    def interests(self, owned_only: bool = False) -> dict[str, frozenset[str]]:
        keys = (*(each for keys in self._staked.values() for each in keys), *self.rendered_steps())
        return {key: claim.owns if owned_only else claim.paths for key in keys if (claim := self.interest(key))}

    def add_conflict(self, key: str, other: str, digest: str) -> None:
        if claim := self.claims.get(key):
            self.claims.stake(key, dataclasses.replace(claim, conflicts={**claim.conflicts, other: digest}))

    def forget(self, key: str) -> None:
        self._rendered.pop(key, None)
        self._awaited.pop(key, None)
        self._rendered_configs.pop(key, None)
        self._stake(key, {})

    def _stake(self, key: str, claims: Mapping[str, Claim]) -> None:
        for each in {*self._staked.pop(key, ()), *claims}:
            self.claims.stake(each, claims.get(each))
        if claims:
            self._staked[key] = list(claims)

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

    def _claims(self, resolved: Resolved, rendered: RenderedConfig) -> dict[str, Claim]:
        created, position, key = resolved.candidate.seniority
        may_conflict = any(step.edited_paths or not step.complete for step in rendered.steps)
        record = self.record(key) if may_conflict else None
        return {
            step.key: Claim(
                (created, position, f"{key} {index:02}"),
                step.params_digest,
                footprint.realpaths(self._root, step.owned_paths or ()),
                footprint.realpaths(self._root, step.edited_paths),
                record.of_step(step.name).conflicts if record else {},
            )
            for index, step in enumerate(rendered.steps)
        }

    def record(self, key: str) -> Record:
        """Return a config's record, or a step's."""
        with contextlib.suppress(KeelError):  # The run reports a record that cannot be read.
            if record := self._journal.read(steps.config_of(key)):
                return record.of_step(steps.name_in(key))
        return Record(config=key)
