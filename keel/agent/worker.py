"""The scheduling loop: keys in, one pass at a time, and the keys back with the time to return."""

from collections.abc import Callable, Iterable
from datetime import timedelta

import structlog

from keel.agent import memory
from keel.agent.headstart import HeadStart
from keel.agent.inputs.configs import StoredConfig
from keel.agent.inputs.node import NodeView
from keel.agent.inputs.roles import ROLES, Roles
from keel.agent.parts import PLAN, SWEEP, Parts
from keel.agent.rollout.tickets import VISIT
from keel.agent.source import NEW_OWNER_POLL, ClusterSource
from keel.api.effective.config import EffectiveConfig
from keel.api.v1 import steps
from keel.api.v1.nodeadmission import Stage
from keel.errors import CancelledError, KeelError
from keel.host import mounts
from keel.reconcile.actions.originals import Saver
from keel.reconcile.maintenance.host import Host
from keel.reconcile.maintenance.visits import Visits
from keel.reconcile.reconciler import Reconciler
from keel.reconcile.settings import Settings
from keel.state import directory as state_directory
from keel.state import handlers
from keel.state.journal import Journal

_AFTER_A_STOP = timedelta(seconds=10)
_LISTING_POLL = timedelta(milliseconds=100)

log = structlog.get_logger()


class Worker:
    def __init__(
        self,
        settings: Settings,
        reconciler: Reconciler,
        parts: Parts,
        roles: Roles,
        check_plans: Callable[[NodeView], None],
        start_engine: Callable[[], None],
    ) -> None:
        self._head_start = HeadStart(settings.state_dir, parts.configs, start_engine)
        self._check_plans = check_plans
        self._roles = roles
        self._settings = settings
        self._reconciler = reconciler
        self._parts = parts
        self._journal = Journal(settings.state_dir)
        self._host = Host(settings.root, settings.state_dir, parts.heartbeat.with_each(parts.stopping.is_set))
        self._visits = Visits(parts.maintenance, self._host, parts.metrics.count_reboot)
        self._view: NodeView | None = None
        self._effective: EffectiveConfig | None = None
        self._met: set[str] = set()

    def run(self) -> None:
        while keys := self._parts.schedule.take():
            # Without facts the keys are dropped: the first collection adds them all again.
            if view := self._parts.node.view:
                self._parts.heartbeat.beat()
                mounts.refresh()
                try:
                    with self._parts.publisher.together():
                        self._work([key for key in keys if key not in (PLAN, ROLES, VISIT)], view)
                except CancelledError:
                    log.warning("stopped in the middle of a run; it is taken up again")
                    self._parts.metrics.in_pass.clear()
                    self._parts.queue_all(_AFTER_A_STOP)  # In case this agent outlives the cause.
                self._check_plans(view)
                self._parts.heartbeat.rest()
                memory.release()

    def _work(self, keys: list[str], view: NodeView) -> None:
        self._head_start.consider(keys, view)
        roles_are_stale = self._roles.is_stale  # Asked first: an edit that begins after `settling` has not settled.
        # While configs are listed, an older owner of a path may not be known yet.
        if delay := _LISTING_POLL if self._parts.configs.is_listing() else self._roles.settling():
            for key in (*keys, ROLES):
                self._parts.schedule.add(key, delay)
            return
        if self._visits.is_going_down():
            self._parts.queue_all(_AFTER_A_STOP)
            return
        self._end_a_failed_trial()
        asking = self._parts.maintenance.visit
        keys = [*keys, *(key for key in {*asking.requests, *asking.held} if self._parts.configs.is_gone(key))]
        if asking.stage not in (None, Stage.REBOOTING) or asking.boot_id not in ("", view.boot_id):
            self._advance_the_visit(view)  # A reboot, or an uncordon, decides what may run.
        if roles_are_stale:
            types = self._reconciler.renderer.types
            types.use(self._roles.rescan(types.registry))
            keys = [*keys, *self._parts.listing.known()]  # The pass runs only those whose role has changed.
        behind = self._parts.configs.is_behind()
        # What failed last time may hang again, so it goes behind the rest.
        keys = sorted({*keys, *self._unmet(view)}, key=lambda key: (self._parts.history.is_failing(key), key))
        source = ClusterSource(self._parts, {}, view, behind)
        candidates = source.candidates(key for key in keys if key != SWEEP)
        # One whose spec is being fetched keeps its claims and its history, and its key comes again.
        gone = [key for key in keys if key != SWEEP and key not in source.stored and self._parts.configs.is_gone(key)]
        self._met -= set(keys) - source.stored.keys() - set(gone)
        for key in gone:
            self._forget(key)
        for key, delay in self._reconciler.run_pass(candidates, source).items():
            self._parts.schedule.add(key, delay)
        self._advance_the_visit(view)
        source.results.answer_rollouts(source.stored.values())
        self._parts.fleet_size.note(self._parts.listing.fleet())
        for key, each in source.stored.items():
            self._parts.drift.follow(key, self._watched_paths(each))
        self._sweep(self._recorded() if SWEEP in keys else gone, view)

    def _advance_the_visit(self, view: NodeView) -> None:
        if not self._parts.stopping.is_set() and (delay := self._visits.advance(view.uid)):
            self._parts.schedule.add(VISIT, delay)

    def _end_a_failed_trial(self) -> None:
        try:
            for key in self._host.end_a_failed_trial():
                self._parts.history.requeue(key, "Rebooted")
                self._parts.schedule.add(key)
        except KeelError as error:
            log.error("the boot files were not restored", reason=error.reason, message=error.message)
            self._parts.schedule.add(VISIT, _AFTER_A_STOP)

    def _recorded(self) -> set[str]:
        with_bundles = self._reconciler.retention.configs() if self._reconciler.retention else []
        return {*self._journal.configs(), *map(steps.config_of, self._parts.originals.configs()), *with_bundles}

    def _unmet(self, view: NodeView) -> set[str]:
        """Return the configs that have not staked their claims under these facts. Their keys may be on the way."""
        known, effective = set(self._parts.listing.known()), self._parts.configs.effective
        unmet = known - self._met if view is self._view and effective is self._effective else known
        if self._effective and effective is not self._effective:  # It may cure a failure, so the backoff is over.
            for key in filter(self._parts.history.is_failing, known):
                self._parts.history.requeue(key, "ConfigurationChanged")
        self._view, self._effective, self._met = view, effective, known
        return unmet

    def _forget(self, key: str) -> None:
        self._parts.triggers.follow(key, ())
        self._parts.drift.follow(key, ())
        self._parts.history.forget(key)
        self._parts.metrics.forget(key)
        self._parts.admissions.forget(key)
        self._parts.publisher.check_stored(key)
        self._reconciler.forget(key)

    def _watched_paths(self, stored: StoredConfig) -> tuple[str, ...]:
        renderer, key = self._reconciler.renderer, stored.ref.key
        wanted = not isinstance(stored.config, KeelError) and stored.config.spec.drift_policy == "Immediate"
        rendered = renderer.rendered(key) if wanted and not renderer.conflict(key) else None
        return rendered.footprint_paths if rendered else ()

    def _sweep(self, keys: Iterable[str], view: NodeView) -> None:
        """Remove the records of deleted configs. A pending restart stays until a reboot, for a re-created config."""
        gone = [key for key in keys if self._parts.configs.is_gone(key)]
        if not gone:
            return
        if self._parts.configs.is_behind() or not self._met.issuperset(self._parts.listing.known()):
            self._parts.schedule.add(SWEEP, NEW_OWNER_POLL)  # One that has staked no claim yet may inherit originals.
            return
        try:
            with state_directory.lock(
                self._settings.state_dir, self._parts.heartbeat.with_each(self._parts.stopping.is_set)
            ) as held:
                for key in gone if held else ():
                    for each in self._parts.originals.of_config(key):
                        Saver(self._settings).remove_temporaries(each)
                        self._parts.originals.release(each, self._reconciler.renderer.interests())
                    handlers.forget_all(self._settings.state_dir, key, self._reconciler.renderer.registry.roles)
                    record = self._journal.read(key)
                    if record and (record.boot_id != view.boot_id or not record.unfinished):
                        self._journal.remove(key)
        except KeelError as error:
            log.warning("the journal was not cleared", message=error.message)
        if self._reconciler.retention:
            self._reconciler.retention.forget(gone)
            self._reconciler.retention.tidy(self._parts.heartbeat.with_each(self._parts.stopping.is_set))
