"""A node's real passes, tickets and visits, with a made-up engine, host and controller. It takes no real time."""

import dataclasses
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from unittest import mock

from keel.agent.history import History
from keel.agent.inputs.node import NodeView
from keel.agent.results import Results
from keel.agent.rollout.tickets import TicketBook
from keel.api.progress import NodeInfo
from keel.api.v1 import nodeconfig
from keel.api.v1.maintenance import Maintenance
from keel.api.v1.nodeadmission import Grant, NodeAdmissionSpec, Offer, Stage
from keel.engine.request import EnsureResult, RebootRequest
from keel.errors import KeelError
from keel.facts.snapshot import Facts
from keel.reconcile import local
from keel.reconcile.maintenance.host import Host
from keel.reconcile.maintenance.requests import Requests
from keel.reconcile.maintenance.visits import Visits
from keel.reconcile.reconciler import Reconciler
from keel.reconcile.select.admission import Unavailable
from keel.reconcile.settings import Settings
from keel.registry import catalog
from keel.state import store
from keel.state.journal import Journal
from tests import samples

ROLES = ("plain", "restless", "failing", "asks_once", "asks_for_ever", "asks_anew", "trial")


class Killed(BaseException):
    """The agent has died."""


def ignore(*_, **__):
    return None


class Unheard:
    def __getattr__(self, _):
        return ignore


def registry_in(directory):
    samples.write_role(directory, "made_up", {"ansible.builtin.ping": {}})
    return catalog.load([directory])


class Trial:
    """The states of keel.boot.trial, with no boot loader."""

    def __init__(self):
        self.now = "none"

    def state(self):
        return self.now

    def pin(self):
        self.now = "pinned" if self.now == "none" else self.now

    def arm(self, _):
        self.now = "armed"

    def commit(self):
        self.now = "none"
        return True

    restore = commit

    def release(self):
        self.now = "none" if self.now == "pinned" else self.now

    def is_guarding(self):
        return False


class Machine(Host):
    def __init__(self, node):
        super().__init__(node.root, node.state_dir, lambda: False)
        self._node, self._trial = node, node.trial

    def why_busy(self):
        return self._node.busy

    def reboot(self):
        assert self._node.cordoned, "a reboot of a node in service"
        if self._node.refuses_reboots:
            raise KeelError(reason="RebootFailed", message="Refused.")
        self._node.reboots += 1
        self._node.boot()
        raise Killed


class Node:
    """It is also the agent's engine, cluster and source. `start_agent` sets all that a crash loses."""

    def __init__(self, directory, registry, patch):
        self.root, self.state_dir, self.registry = directory / "root", directory / "state", registry
        self.configs, self.specs, self.roles, self.entries, self.generation = {}, {}, {}, {}, 0
        self.values, self.booted_values, self.writes, self.trial = {}, {}, [], Trial()
        self.offer, self.grants, self.said, self.cordoned = None, {}, None, False
        self.boots = self.reboots = self.visits = self.writes_left = 0
        self.busy, self.refuses_reboots, self.unhealthy = "", False, set()
        self.completed, self.tainted = Unavailable(""), False
        self._write = store.write
        patch.setattr(store, "write", self._write_or_die)
        patch.setattr("os.fsync", ignore)
        patch.setattr("keel.reconcile.loop.GATHER_SECONDS", 0)
        patch.setattr("keel.reconcile.maintenance.visits._TIME_TO_REPORT", timedelta(0))
        patch.setattr("keel.reconcile.actions.verify._check_health", self._check_health)
        self.boot()
        self.start_agent()

    def _write_or_die(self, path, content):
        self.writes_left -= 1
        if self.writes_left == 0:
            raise Killed
        self._write(path, content)

    def _check_health(self, _runtime, change, *_):
        if change.job.resolved.ref.name in self.unhealthy:
            raise KeelError(reason="HealthCheckFailed", message="Unhealthy.")

    def boot(self):
        self.boots += 1
        self.booted_values = dict(self.values)
        self.trial.now = {"armed": "booted", "booted": "fell_back"}.get(self.trial.now, self.trial.now)
        (self.root / "proc/sys/kernel/random").mkdir(parents=True, exist_ok=True)
        (self.root / "proc/sys/kernel/random/boot_id").write_text(f"boot-{self.boots}")

    def start_agent(self):
        self.view = NodeView("node", f"boot-{self.boots}", Facts(), False, datetime.now(UTC), False)
        self.book = TicketBook(self)
        self.book.revisions, self.book.completed = Unheard(), lambda _: self.completed
        self.history, self.host = History(Journal(self.state_dir)), Machine(self)
        unheard = dict.fromkeys(("drift", "events", "schedule"), Unheard())
        metrics = SimpleNamespace(in_pass=set(), forget=ignore, count=ignore, show=ignore)
        parts = SimpleNamespace(admissions=self.book, history=self.history, publisher=self, metrics=metrics, **unheard)
        self.results, self.requests = Results(parts, self.view), Requests(self.state_dir, self, self.book)
        settings = Settings(self.root, self.state_dir, timedelta(minutes=1))
        self.reconciler = Reconciler(settings, self.registry, self, lambda: False, self.book, None, self.requests)
        self.driver = Visits(self.requests, self.host, ignore)

    # What users do.

    def put(self, name, role=None, **spec):
        key, self.generation = f"default/{name}", self.generation + 1
        self.roles[key] = role or self.roles.get(key, "plain")
        first = {"disruption": "Reboot", "params": {"value": "1"}, "healthCheck": {"command": "true"}}
        self.specs[key] = self.specs.get(key, first) | spec
        raw = samples.nodeconfig(name, type="made_up", rollout={}, **self.specs[key])
        raw["metadata"] |= {"uid": name, "generation": self.generation}
        self.configs[key] = nodeconfig.parse(raw)

    def delete(self, name):
        for each in (self.configs, self.specs, self.entries):
            each.pop(f"default/{name}", None)
        self.grants.pop(name, None)
        for each in (self.history, self.book, self.reconciler):
            each.forget(f"default/{name}")

    def entry(self, name):
        return self.entries[f"default/{name}"]

    # The agent, in the order of its worker.

    def work(self):
        try:
            for key in self.host.end_a_failed_trial():
                self.history.requeue(key, "Rebooted")
            visit = self.requests.visit
            for key in {*visit.requests, *visit.held} - self.configs.keys():
                self.reconciler.forget(key)
            if visit.stage not in (None, Stage.REBOOTING) or visit.boot_id not in ("", self.view.boot_id):
                self.driver.advance("node")
            for key, config in self.configs.items():
                self.book.open(config.ref, self.entries.get(key), "node")
            self.reconciler.run_pass(local.candidates(list(self.configs.values())), Source(self))
            self.driver.advance("node")
            self.results.answer_rollouts(map(self.stored, self.configs))
        except Killed:
            self.start_agent()

    def stored(self, key):
        return SimpleNamespace(ref=self.configs[key].ref, config=self.configs[key], entry=self.entries.get(key))

    def publish(self, ref, entry, _previous, routine=False):
        self.entries[ref.key] = entry

    # The engine.

    wait_for_orphans = ignore

    def timed_out_modules(self):
        return {}

    def ensure(self, request, _cancelled):
        key, role, value = request.owner, self.roles[request.owner], request.variables["value"]
        changed = role == "restless" or self.values.get(key) != value
        if not request.check:
            assert self.requests.visit.requests[key].admitted, "a run outside a visit"
            assert self.cordoned or self.requests.visit.has_rebooted, "a run on a node in service"
            if role == "failing":
                return EnsureResult(ok=False, changed=False, reason="TaskFailed", message="Failed.")
            self.values[key] = value
            self.writes += [key] * changed
        asks = role in ("asks_for_ever", "asks_anew")
        asks |= role in ("asks_once", "trial") and self.booted_values.get(key) != value
        signal = RebootRequest(str(self.boots) if role == "asks_anew" else "same", "It asks.", trial=role == "trial")
        return EnsureResult(ok=True, changed=changed, reboots=(signal,) * asks)

    # The cluster, as the agent sees it.

    wake = ignore

    def admission(self):
        return NodeAdmissionSpec(grants=self.grants, visit=self.offer)

    def ticket(self, ref):
        return self.grants[ref.uid].ticket if ref.uid in self.grants else ""

    def fault(self):
        return ""

    def answer(self, answer):
        self.said = answer

    def read_node(self):
        return NodeInfo("node", "node", cordoned=self.cordoned)

    def is_new(self):
        return self.tainted

    def settings(self):
        return Maintenance()

    def now(self):
        return datetime.now(UTC)

    # The controller.

    @property
    def stage(self):
        return self.said.stage if self.offer and self.said and self.said.ticket == self.offer.ticket else ""

    def control(self):
        for uid, grant in list(self.grants.items()):
            tickets = self.entries[grant.config].rollout
            if grant.ticket in (tickets.used, tickets.returned):
                del self.grants[uid]
        asking = {key: each for key, each in self.entries.items() if each.maintenance}
        if self.offer is None:
            ticket = next((each.maintenance.requested for each in asking.values()), None)
            if ticket and not self.grants and not (self.said and self.said.ticket == ticket):
                self.offer = Offer(ticket=ticket, stage=Stage.OFFERED, disruption="Reboot")
        elif self.stage == Stage.DONE:
            self.offer, self.cordoned = None, False
        elif self.stage == Stage.HELD or (self.stage, self.offer.stage) == (Stage.ACCEPTED, Stage.OFFERED):
            for key, each in asking.items():
                if each.maintenance.requested == self.offer.ticket and each.rollout.requested:
                    self.grants.setdefault(self.configs[key].ref.uid, Grant(config=key, ticket=each.rollout.requested))
            if self.stage == Stage.ACCEPTED:
                self.offer = self.offer.model_copy(update={"stage": Stage.DRAINED, "cordoned": True})
                self.cordoned, self.visits = True, self.visits + 1

    def run(self, rounds=10, until=None):
        for _ in range(rounds):
            self.work()
            if until and self.stage == until:
                return
            self.control()
        assert not until, f"the visit is at {self.stage or 'no stage'}, not {until}"

    def apply(self):
        """Do as `keel apply --reboot` would. Return the outcomes, and whether it has rebooted."""
        outcomes, settings = [], Settings(self.root, self.state_dir, timedelta(minutes=1), heeds_rollbacks=False)
        engine = mock.Mock(timed_out_modules=dict)
        engine.ensure = lambda request, _: self.ensure(dataclasses.replace(request, check=True), None)
        source = local.LocalSource(Facts(), ignore, outcomes.append)
        Reconciler(settings, self.registry, engine, lambda: False).run_pass(
            local.candidates(list(self.configs.values())), source
        )
        pending = [each.ref.key for each in outcomes if each.reboot_pending]
        if reboots := bool(pending) and all(each.result == "success" for each in outcomes):
            self.host.prepare_reboot(pending, 60)
            self.boot()
        return outcomes, reboots


class Source(local.LocalSource):
    def __init__(self, node):
        super().__init__(node.view.facts, ignore, ignore)
        object.__setattr__(self, "node", node)

    def requeue(self, key, reason):
        self.node.history.requeue(key, reason)

    def requeue_after(self, key, delay):
        return True

    def last_run(self, resolved):
        return self.node.history.last_run(self.node.stored(resolved.ref.key), self.node.view)

    def report(self, resolved, outcome):
        results = self.node.results
        (results.no_run if outcome.result == "skipped" else results.run)(resolved, outcome, self.last_run(resolved))
