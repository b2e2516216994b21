"""A pass in check mode over a node's configs as they would be. It shares nothing with the live pass."""

import contextlib
import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from keel.api.v1.nodeplan import Prediction
from keel.api.v1.status import NodeEntry
from keel.bundles.fetcher import Fetcher
from keel.engine.request import EnsureRequest, EnsureResult
from keel.errors import KeelError
from keel.facts.snapshot import Facts
from keel.reconcile.change import Engine
from keel.reconcile.local import LocalSource
from keel.reconcile.outcome import Outcome
from keel.reconcile.preview.prediction import CONFLICT, Evidence, Predictor
from keel.reconcile.reconciler import Reconciler
from keel.reconcile.select import dependencies, digests
from keel.reconcile.select.decide import LastRun
from keel.reconcile.select.resolve import Candidate, Resolved
from keel.reconcile.settings import Settings
from keel.registry.catalog import Registry
from keel.state import handlers

_BLOCKED = (CONFLICT, dependencies.NOT_READY, "DependencyCycle")


@dataclass(frozen=True)
class Scene:
    """A node as it is, and the change."""

    facts: Facts
    boot_id: str
    paused: bool
    live: Mapping[str, Candidate]
    entries: Mapping[str, NodeEntry]
    proposed: Sequence[Candidate]
    withheld: Mapping[str, KeelError]
    """For each proposal that cannot be checked, the cause."""
    time_left: timedelta
    fetcher: Fetcher | None = None


@dataclass(frozen=True)
class _Source(LocalSource):
    is_paused: bool
    applied: Mapping[str, NodeEntry]
    reported: dict[str, tuple[Resolved, Outcome]] = field(default_factory=dict)

    def paused(self) -> bool:
        return self.is_paused

    def last_run(self, resolved: Resolved) -> LastRun | None:
        entry = self.applied.get(resolved.ref.key)
        return LastRun(entry) if entry else None

    def report(self, resolved: Resolved, outcome: Outcome) -> None:
        self.reported[resolved.ref.key] = resolved, outcome


@dataclass
class _Checker:
    """An engine that notes what each check could not judge."""

    engine: Engine
    settings: Settings
    longest: timedelta
    unchecked: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def wait_for_orphans(self, owner: str, cancelled: Callable[[], bool]) -> None:
        self.engine.wait_for_orphans(owner, cancelled)

    def timed_out_modules(self) -> dict[str, float]:
        return self.engine.timed_out_modules()

    def ensure(self, request: EnsureRequest, cancelled: Callable[[], bool]) -> EnsureResult:
        assert request.check
        result = self.engine.ensure(dataclasses.replace(request, timeout=min(request.timeout, self.longest)), cancelled)
        pending = handlers.load(handlers.path_for(self.settings.state_dir, request.owner, request.handlers_name))
        self.unchecked[request.owner] = (*self.unchecked.get(request.owner, ()), *result.unchecked, *pending)
        return result


@dataclass(frozen=True)
class Previewer:
    settings: Settings
    registry: Registry
    engine: Engine
    """One with no state directory."""

    def preview(self, scene: Scene, cancelled: Callable[[], bool]) -> list[Prediction]:
        """Predict the fate of each proposal, and of each live config that the change would block or set free.

        Raises:
            CancelledError: The pass was cut short.
        """
        proposed = {each.ref.key: _with_cause(each, scene.withheld.get(each.ref.key)) for each in scene.proposed}
        bystanders = scene.live.keys() - proposed.keys()
        blocked = {key for key in bystanders if key in scene.entries and scene.entries[key].reason in _BLOCKED}
        candidates = {key: each if key in blocked else _held_still(each) for key, each in scene.live.items()} | proposed
        # A suspended config that the node has applied satisfies its dependents. All others are checked, due or not.
        applied = {key: entry for key, entry in scene.entries.items() if _spec_has(candidates[key], suspend=True)}
        source = _Source(scene.facts, lambda _: None, lambda _: None, scene.paused, applied)
        # What an audit has verified says nothing of the tasks that it left out.
        audited = any(_spec_has(scene.live[key], enforcement="Audit") for key in proposed.keys() & scene.live.keys())
        always_run = self.settings.always_run or audited
        settings = dataclasses.replace(self.settings, check=True, diff=True, always_run=always_run)
        checker = _Checker(self.engine, settings, scene.time_left)
        reconciler = Reconciler(settings, self.registry, checker, cancelled, fetcher=scene.fetcher)
        try:
            reconciler.run_pass([candidates[key] for key in sorted(candidates)], source)
        finally:
            with contextlib.suppress(KeelError):  # A check that hangs must not go on beside the next Ensure.
                self.engine.wait_for_orphans("", lambda: False)

        predictor = Predictor(settings, scene.boot_id, cancelled)
        for key, (resolved, outcome) in source.reported.items():
            rendered, entry = reconciler.renderer.rendered(key), scene.entries.get(key)
            predictor.add(Evidence(resolved, outcome, rendered, entry, checker.unchecked.get(key, ())))
        found = [
            _with_role(each, candidates[each.config], reconciler.renderer.registry)
            for each in predictor.predictions()
            if each.config in proposed or (each.config in blocked and _is_set_free(each))
        ]
        for key in sorted(bystanders - blocked):
            if conflict := reconciler.renderer.conflict(key):
                found.append(Prediction(config=key, state="failed", reason=CONFLICT, message=conflict.message))
        return found + _unreported(proposed.keys() - source.reported.keys())


def _with_role(prediction: Prediction, candidate: Candidate, registry: Registry) -> Prediction:
    whole, files = (
        digests.of_added_roles(candidate.config, registry),
        digests.of_added_files(candidate.config, registry),
    )
    return prediction.model_copy(update={"role_digest": whole or "", "role_files_digest": files or ""})


def _with_cause(candidate: Candidate, cause: KeelError | None) -> Candidate:
    """An error among its inputs keeps a config from running."""
    return dataclasses.replace(candidate, inputs=cause) if cause else candidate


def _held_still(candidate: Candidate) -> Candidate:
    """Suspended, a config keeps its revision, its claims and its dependents, and does not run."""
    config = candidate.config
    if isinstance(config, KeelError):
        return candidate
    spec = config.spec.model_copy(update={"suspend": True})
    return dataclasses.replace(candidate, config=config.model_copy(update={"spec": spec}))


def _spec_has(candidate: Candidate, **fields: object) -> bool:
    config = candidate.config
    return not isinstance(config, KeelError) and all(getattr(config.spec, k) == v for k, v in fields.items())


def _is_set_free(prediction: Prediction) -> bool:
    return prediction.reason not in _BLOCKED and prediction.state not in ("waiting", "skipped", "released")


def _unreported(keys: Collection[str]) -> list[Prediction]:
    message = "The agent came to no result. See its log."
    return [Prediction(config=key, state="unknown", reason="InternalError", message=message) for key in sorted(keys)]
