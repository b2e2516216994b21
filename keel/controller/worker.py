"""The loop: look at each NodeConfig that a change bears on, then at what belongs to no one config."""

import time
from collections.abc import Callable
from datetime import timedelta

import structlog

from keel.controller import keelconfigs, taint, writing
from keel.controller.cache import caches
from keel.controller.cache.caches import Caches
from keel.controller.gc import orphans
from keel.controller.history import Recorder
from keel.controller.maintenance.reconciler import Options, VisitReconciler
from keel.controller.reconciler import ConfigReconciler
from keel.controller.rollout.reconciler import RolloutReconciler
from keel.controller.status.modes import Mode
from keel.controller.writing import Attempts, NotYetError
from keel.errors import KeelError
from keel.kube.client import Client
from keel.schedule import Schedule

ELECTED = "elected"
"""A key, like the next four, that no NodeConfig can have."""
_TAINTS = "taints"
_LEFTOVERS = "leftovers"
_KEELCONFIGS = "keelconfigs"
_REPORTS = "reports"
# Judging shares one interpreter with the watches, so it rests for this many times as long as it has worked.
_REST_FACTOR = 10
_LONGEST_REST_SECONDS = 1.5

log = structlog.get_logger()


class Worker:
    def __init__(
        self,
        client: Client,
        known: Caches,
        schedule: Schedule,
        is_leader: Callable[[], bool],
        new_mode: Callable[[], Mode],
        maintenance: Options,
    ) -> None:
        self._caches = known
        self._schedule = schedule
        self._is_leader = is_leader
        client = client.guarded(self._insist_on_leading)
        self.rollouts = RolloutReconciler(client, known)
        self.visits = VisitReconciler(client, known, self.rollouts, schedule, maintenance)
        self.reconciler = ConfigReconciler(client, known, self.rollouts, self.visits, new_mode)
        self._history = Recorder(client)
        self._chores: dict[str, Callable[[], None]] = {
            caches.VISITS: self.visits.reconcile,
            _TAINTS: lambda: taint.lift(client, known, self.visits.new_nodes),
            _LEFTOVERS: self.rollouts.sweep,
            _KEELCONFIGS: lambda: keelconfigs.report(client, known.keelconfigs),
            _REPORTS: lambda: orphans.delete(client, known),
        }
        self._attempts = {key: Attempts() for key in self._chores}

    def run(self) -> None:
        while taken := set(self._schedule.take()):
            began = time.thread_time()
            if ELECTED in taken:
                self.rollouts.forget()
                self.visits.forget()
            if taken & {ELECTED, caches.EVERY_CONFIG}:
                taken.update(self._caches.config_keys())
            for key in sorted(key for key in taken if "/" in key):
                self._come_back(key, self._reconcile(key))
            for key in self._chores:
                self._come_back(key, self._do_chore(key, is_due=key in taken))
            time.sleep(min((time.thread_time() - began) * _REST_FACTOR, _LONGEST_REST_SECONDS))

    def _come_back(self, key: str, delay: timedelta | None) -> None:
        if delay is not None:
            self._schedule.add(key, delay)

    def _insist_on_leading(self) -> None:
        if not self._is_leader():
            raise NotYetError

    def _reconcile(self, key: str) -> timedelta | None:
        """Return when to come back, if no event would say so."""
        stored = self._caches.config(key)
        # A standby follows them too, so that it can judge as soon as it leads.
        self._caches.triggers.follow(key, stored.inputs() if stored else ())
        if stored is None or not self._is_leader():
            self.reconciler.forget(key)
            self._history.forget(key)
            return None
        if not self._caches.are_current():  # A watch that is refused, or recovers with nothing new, sends no event.
            return writing.LOOK_AGAIN
        try:
            # First, while the status still says whether the last spec became Ready.
            self._come_back(key, self._history.record(stored))
            return self.reconciler.reconcile(stored)
        except NotYetError:
            return writing.LOOK_AGAIN

    def _do_chore(self, key: str, *, is_due: bool) -> timedelta | None:
        attempts = self._attempts[key]
        if not self._is_leader():
            return None
        if not self._caches.are_current():
            return writing.LOOK_AGAIN
        if attempts.failures > 1 and not is_due:
            return None
        try:
            self._chores[key]()
        except NotYetError:
            return writing.LOOK_AGAIN
        except KeelError as error:
            if delay := attempts.failed(error):
                log.warning(f"{key} were not seen to", reason=error.reason, message=error.message)
            return delay or writing.LOOK_AGAIN
        attempts.failures = 0
        return None
