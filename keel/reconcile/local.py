"""The agent's pass, once, with manifests in place of the API server."""

import contextlib
import dataclasses
import tempfile
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from keel.api.v1.nodeconfig import ConfigRef, NodeConfig
from keel.api.v1.revision import InputVersion
from keel.bundles import store
from keel.bundles.fetcher import Fetcher
from keel.bundles.sources import Downloader
from keel.bundles.store import Store
from keel.engine.runner import Engine
from keel.engine.warm import Servers
from keel.facts.snapshot import Facts
from keel.reconcile.outcome import Outcome
from keel.reconcile.reconciler import Reconciler
from keel.reconcile.select import dependencies
from keel.reconcile.select.decide import LastRun
from keel.reconcile.select.resolve import Candidate, Resolved
from keel.reconcile.settings import Settings
from keel.registry.catalog import Registry
from keel.state import directory as state_directory

InputsOf = Callable[[NodeConfig], tuple[InputVersion, ...]]


@dataclass(frozen=True)
class LocalSource:
    snapshot: Facts
    on_start: Callable[[ConfigRef], None]
    on_outcome: Callable[[Outcome], None]
    after_the_reboot: set[str] = field(default_factory=set, kw_only=True)
    """The configs that cannot end before a reboot."""

    def facts(self) -> Facts:
        return self.snapshot

    def paused(self) -> bool:
        return False

    def is_shutting_down(self) -> bool:
        return False

    def reaches_cluster(self) -> bool:
        return False

    def requeue(self, key: str, reason: str) -> None:
        """Every config runs, and only once."""

    def requeue_after(self, key: str, delay: timedelta) -> bool:
        return False

    def queued(self, keys: list[str]) -> None:
        """The caller knows what it has asked for."""

    def last_run(self, resolved: Resolved) -> LastRun | None:
        return None  # Whoever types the command wants a run, whatever the interval.

    def start(self, resolved: Resolved, reason: str) -> bool:
        self.on_start(resolved.ref)
        return True

    def report(self, resolved: Resolved, outcome: Outcome) -> None:
        if outcome.reboot_pending or (outcome.waits_for and self.after_the_reboot.issuperset(outcome.waits_for)):
            self.after_the_reboot.add(outcome.ref.key)
        elif outcome.reason == dependencies.NOT_READY:  # Nothing comes later, so what still waits has failed.
            outcome = dataclasses.replace(outcome, result="error")
        self.on_outcome(outcome)

    def is_outdated(self, candidate: Candidate) -> bool:
        return False

    def arrivals(self, seconds: float, but: Container[str]) -> list[Candidate]:
        return []


def candidates(configs: Sequence[NodeConfig], inputs_of: InputsOf = lambda _: ()) -> list[Candidate]:
    return [
        Candidate(each.ref, each.metadata.generation, each.spec.node_selector, each, inputs_of(each), position=position)
        for position, each in enumerate(configs)
    ]


def apply(
    configs: Sequence[NodeConfig],
    *,
    root: Path,
    registry: Registry,
    facts: Facts,
    inputs_of: InputsOf,
    state_dir: Path | None,
    timeout: timedelta,
    check: bool,
    diff: bool,
    restart: bool,
    always_run: bool,
    on_start: Callable[[ConfigRef], None],
    on_outcome: Callable[[Outcome], None],
    servers: Servers | None = None,
    allow_redirect_verify_drop: bool = False,
    downloader: Downloader | None = None,
    reboot: bool = False,
) -> None:
    """Apply the configs in order. One that waits for a shared restart reports after those that follow it."""
    root = root.resolve()
    settings = Settings(
        root,
        state_directory.directory(root, state_dir),
        timeout,
        check=check,
        diff=diff,
        restart=restart,
        reboot=reboot or check,
        always_run=always_run,
        heeds_rollbacks=False,
        allow_redirect_verify_drop=allow_redirect_verify_drop,
    )
    engine = Engine(
        root, state_dir=None if check else settings.state_dir, roles_paths=registry.roles_paths, servers=servers
    )
    with contextlib.ExitStack() as stack:
        fetcher, kept = None, settings.state_dir / store.DIRECTORY
        if downloader:  # A check writes nothing under the root.
            bundles = Store(Path(stack.enter_context(tempfile.TemporaryDirectory())) if check else kept, also_in=kept)
            fetcher = Fetcher(
                stack.enter_context(contextlib.closing(bundles)), dataclasses.replace(downloader, root=root)
            )
        stack.callback(engine.close)
        Reconciler(settings, registry, engine, lambda: False, fetcher=fetcher).run_pass(
            candidates(configs, inputs_of), LocalSource(facts, on_start, on_outcome)
        )
