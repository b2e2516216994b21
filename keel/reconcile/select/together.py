"""What is wrong with NodeConfigs only in company, as far as can be known with no node."""

import contextlib
import dataclasses
import posixpath
from collections.abc import Callable, Iterator, Sequence

from keel.api.v1 import steps as keys
from keel.api.v1.nodeconfig import NodeConfig
from keel.api.v1.selector import LabelSelector
from keel.errors import InputError
from keel.reconcile.select.dependencies import Dependencies
from keel.registry.catalog import Registry
from keel.render import footprint, steps
from keel.render.steps import Step


@dataclasses.dataclass(frozen=True)
class Finding:
    key: str
    error: InputError
    is_certain: bool
    """Whether the config can run on no node."""


def findings(configs: Sequence[NodeConfig], registry_of: Callable[[NodeConfig], Registry]) -> list[Finding]:
    return [*_cycles(configs), *_conflicts(configs, registry_of)]


def _cycles(configs: Sequence[NodeConfig]) -> Iterator[Finding]:
    known, by_key = Dependencies(), {each.ref.key: each for each in configs}
    for key, config in by_key.items():
        known.note(key, config, excluded=False, applied=False)
    for key in by_key:
        members = [by_key[each].spec for each in known.cycle(key) or ()]
        if members and LabelSelector.can_all_match(each.node_selector for each in members):
            obstacle = known.check(key)
            assert obstacle
            own = by_key[key].spec.node_selector
            is_certain = all(each.when is None and each.node_selector in (None, own) for each in members)
            error = InputError(reason=obstacle.reason, message=obstacle.message, field=("spec", "dependsOn"))
            yield Finding(key, error, is_certain)


def _conflicts(configs: Sequence[NodeConfig], registry_of: Callable[[NodeConfig], Registry]) -> Iterator[Finding]:
    """One of the two runs, and only a node can tell whether a spec.when keeps them apart."""
    writers: dict[str, list[tuple[NodeConfig, Step, bool]]] = {}
    for config in (each for each in configs if each.spec.enforcement != "Audit"):
        reported = set()
        written = ((step, *each) for step in steps.of(config) for each in _written(step, registry_of(config)).items())
        for step, path, owns in written:
            for other, theirs, other_owns in writers.setdefault(path, []):
                meet = _may_meet(config, other) and _may_meet(step.config, theirs.config)
                if (owns or other_owns) and theirs.key not in reported and meet:
                    reported.add(theirs.key)
                    fault = f"{path} is also {'owned' if other_owns else 'edited'} by {keys.describe(theirs.key)}"
                    message = f"{fault}, so the younger fails with Conflict on a node that has both. Change one."
                    error = InputError(reason="Conflict", message=message, field=("spec", "params"))
                    is_certain = other is config and not (step.config.spec.when or theirs.config.spec.when)
                    if other is config:
                        error = error.reworded(f"{fault}. Have one step write all of it.")
                    yield Finding(config.ref.key, step.locate(error), is_certain)
                    break
            writers[path].append((config, step, owns))


def _may_meet(one: NodeConfig, other: NodeConfig) -> bool:
    conditions = {each.spec.when for each in (one, other)} - {None}
    return len(conditions) < 2 and LabelSelector.can_all_match([one.spec.node_selector, other.spec.node_selector])


def _written(step: Step, registry: Registry) -> dict[str, bool]:
    """Return each path that the step writes, and whether it owns it. A template stands for itself."""
    config = step.config
    if (config_type := registry.loaded(config.spec.type)) is None:  # Its bundle is not at hand.
        return {}
    given = {
        (param.name if (param := config_type.find_param(name)) else name): text
        for name, text in config.spec.params.items()
    }
    names = {"keel_config_name": step.config_name, "keel_config_namespace": config.ref.namespace}
    found: dict[str, bool] = {}
    declared = config_type.footprint
    for owns, entries in ((False, declared.edits), (True, declared.owns)) if declared else ():
        with contextlib.suppress(InputError):  # The path begins with a template.
            paths = footprint.expand(entries, config_type, {**given, **names}, config.spec.vars) or ()
            found |= {posixpath.normpath(f"/{path.lstrip('/')}"): owns for path in paths if ".Values" not in path}
    return found
