"""A simulated cluster around the two pure decisions. What is true is kept apart from what the controller stores."""

import dataclasses
import itertools
from collections import Counter
from datetime import UTC, datetime, timedelta

from keel.api.progress import NodeInfo
from keel.api.v1.clustermaintenance import ClusterMaintenanceSpec
from keel.api.v1.maintenance import Maintenance
from keel.api.v1.nodeadmission import Answer
from keel.api.v1.noderollout import NodeRolloutSpec
from keel.api.v1.policies import Rollout
from keel.api.v1.status import MaintenanceRequest, NodeEntry, Tickets
from keel.controller.maintenance import decide, model
from keel.controller.maintenance.model import Action, Finding, Observed
from keel.controller.maintenance.requests import Batching
from keel.controller.rollout import decide as rollouts
from keel.controller.rollout.snapshot import RolloutSnapshot

MONDAY_NOON = datetime(2026, 1, 5, 12, tzinfo=UTC)
DELAY = timedelta(seconds=30)


class KilledError(Exception):
    pass


@dataclasses.dataclass
class Config:
    record: NodeRolloutSpec
    rules: Rollout
    disruption: str
    generation: int = 1
    suspended: bool = False
    entries: dict = dataclasses.field(default_factory=dict)
    hold: object = None
    needs: tuple = ()
    completed: str | None = None

    @property
    def revision(self):
        return f"r{self.generation}"


class Agent:
    """Follows the protocol, one write at a time. All that it holds is journalled, so its crash is only a delay."""

    def __init__(self, world, name):
        self.world, self.name = world, name
        self.ticket, self.stage, self.batch, self.boot = None, None, {}, ""
        self.results, self.tickets = {}, {}

    def wants(self):
        configs = self.world.configs.items()
        return {key: each.revision for key, each in configs if self.results.get(key, [""])[0] != each.revision}

    def step(self):
        world, offer = self.world, self.world.offers.get(self.name)
        if self.stage in ("Changing", "Rebooting", "Verifying"):
            return self.work()
        if self.stage and not (offer and offer.ticket == self.ticket and offer.stage != "Restoring"):
            self.ticket = self.stage = None
        if self.wants() and not self.ticket:
            self.ticket, self.boot = f"T{next(world.counter)}", ""
        self.publish()
        if not offer or offer.stage == "Restoring":
            return None
        if offer.ticket != self.ticket:
            return self.say("Done", offer.ticket, reason="Withdrawn") if offer.stage == "Offered" else None
        if not self.stage:
            return self.say("Accepted")
        grants = world.grants.get(self.name, {})
        batch = {key: each for key, each in self.wants().items() if grants.get(key) == f"{self.ticket}.{each}"}
        if offer.stage == "Drained" and batch and (world.nodes[self.name].cordoned or not offer.cordoned):
            world.begin_work(self.name, batch)
            self.batch = batch
            return self.say("Changing")
        return self.say("Done", reason="Withdrawn") if (offer.stage, self.stage) == ("Drained", "Accepted") else None

    def work(self):
        world = self.world
        if self.stage == "Changing":
            world.reboots[self.name] += 1
            world.edit_node(self.name, ready=False, not_ready_since=world.now)
            return self.say("Rebooting")
        if self.stage == "Rebooting":
            self.boot = f"boot{next(world.counter)}"
            world.edit_node(self.name, ready=True, not_ready_since=None, ready_since=world.now, boot_id=self.boot)
            return self.say("Verifying")
        for key, revision in self.batch.items():
            self.results[key] = revision, (key, revision) not in world.bad_revisions
            self.tickets[key] = self.tickets.get(key, {}) | {"used": f"{self.ticket}.{revision}"}
        if all(self.results[key][1] for key in self.batch):
            return self.say("Done")
        return self.say("Held", reason="Unhealthy") if world.holds else self.say("Done", reason="TrialBootFailed")

    def say(self, stage, ticket=None, reason=""):
        self.world.answers[self.name] = Answer(
            ticket=ticket or self.ticket, stage=stage, boot_id=self.boot, reason=reason
        )
        if ticket is None:
            self.ticket, self.stage = (None, None) if stage == "Done" else (self.ticket, stage)

    def publish(self):
        wants = self.wants()
        for key, config in self.world.configs.items():
            tickets, fields = self.tickets.setdefault(key, {}), {}
            requested = f"{self.ticket}.{wants[key]}" if key in wants else ""
            if (grant := self.world.grants.get(self.name, {}).get(key)) not in (None, requested, tickets.get("used")):
                tickets["returned"] = grant
            if key in self.results:
                revision, good = self.results[key]
                fields = {"revision": revision, "last_result": "success" if good else "error"}
                fields["phase"] = "Applied" if good else "Failed"
            if requested:
                after = tuple(each for each in config.needs if each in wants) or None
                wanted = MaintenanceRequest(requested=self.ticket, disruption=config.disruption, after=after)
                fields |= {"phase": "Waiting", "maintenance": wanted}
            rollout = Tickets(requested=requested, revision=wants.get(key, ""), **tickets)
            config.entries[self.name] = NodeEntry(node_uid=self.name, rollout=rollout, **fields)


class World:
    def __init__(self, names="abc", labels=None, **settings):
        self.now, self.counter = MONDAY_NOON, itertools.count()
        self.settings = Maintenance.model_validate(settings)
        self.nodes = {each: NodeInfo(each, each, (labels or {}).get(each, {}), boot_id="first") for each in names}
        self.agents = {name: Agent(self, name) for name in names}
        self.configs, self.record = {}, ClusterMaintenanceSpec()
        self.offers, self.grants, self.answers = {}, {}, {}
        self.stubborn, self.volumes, self.daemons_down, self.asleep = set(), set(), set(), set()
        self.holds, self.own_node = False, ""
        self.bad_revisions, self.worked, self.empty = set(), [], set()
        self.drains, self.reboots = Counter(), Counter()
        self.history, self.writes_left = [], None
        self.elect()

    def add(self, key, disruption="Reboot", *, bad=False, needs=(), **rules):
        rollout = Rollout.model_validate({"maxUnavailable": "100%"} | rules)
        self.configs[key] = Config(NodeRolloutSpec(config=key, config_uid=key), rollout, disruption, needs=needs)
        self.bad_revisions |= {(key, "r1")} if bad else set()

    def edit(self, key, *, bad=False):
        self.configs[key].generation += 1
        self.bad_revisions |= {(key, self.configs[key].revision)} if bad else set()

    def edit_node(self, name, **fields):
        self.nodes[name] = dataclasses.replace(self.nodes[name], **fields)
        if not self.nodes[name].cordoned:
            self.empty.discard(name)

    def uncordon(self, name):
        self.edit_node(name, cordoned=False, cordon_is_ours=False)

    def delete(self, name):
        del self.nodes[name], self.agents[name]

    def begin_work(self, name, batch):
        assert name in self.empty or not self.offers[name].cordoned, f"{name} works with its pods on it"
        self.worked += [(name, key, revision) for key, revision in batch.items()]

    def elect(self):
        self.findings, self.batching = {}, Batching(DELAY)

    def remember(self):
        entries = {key: dict(each.entries) for key, each in self.configs.items()}
        self.history.append((dict(self.nodes), entries, dict(self.answers)))

    def control(self, lags=(0, 0, 0), writes=None):
        """Let the controller look once, through caches that lag. It is killed after so many writes."""
        self.remember()
        self.writes_left = writes
        try:
            self._control(*(self.history[-1 - lag :][0][part] for part, lag in enumerate(lags)))
        except KilledError:
            self.elect()

    def round(self, seconds=10):
        for name in self.agents.keys() - self.asleep:
            self.agents[name].step()
        self.control()
        self.control()
        self.now += timedelta(seconds=seconds)

    def until(self, condition, rounds=300, seconds=10):
        for _ in range(rounds):
            if condition():
                return
            self.round(seconds)
        raise AssertionError(f"It never came true. {self.record}")

    def run_for(self, **time):
        end = self.now + timedelta(**time)
        self.until(lambda: self.now >= end, seconds=timedelta(**time).total_seconds() / 30)

    def is_at_rest(self):
        return not (self.record.visits or any(each.wants() for each in self.agents.values()))

    def stage(self, name):
        return model.stage_of(self.record.visits[name])[0] if name in self.record.visits else None

    def order(self):
        return "".join(name for name, _ in itertools.groupby(name for name, *_ in self.worked))

    def says(self, key):
        hold = self.decision.holds.get(key)
        return hold and hold.reason

    def _write(self):
        if self.writes_left == 0:
            raise KilledError
        self.writes_left = self.writes_left and self.writes_left - 1

    def _control(self, nodes, entries, answers):
        configs = [self._roll(key, each, nodes, entries.get(key, {})) for key, each in self.configs.items()]
        deleted = frozenset(self.record.visits.keys() - nodes.keys() - self.nodes.keys())
        batching = self.batching.remaining(configs, self.now - MONDAY_NOON)
        observed = Observed(self.settings, nodes, configs, answers, self.findings, deleted, batching, self.own_node)
        self.decision = decision = decide.decide(self.record, observed, self.now)
        if decision.record != self.record:
            self._write()
            stored = decision.record.model_dump(mode="json", by_alias=True, exclude_defaults=True)
            self.record = ClusterMaintenanceSpec.model_validate(stored)
        for name in sorted(self.offers.keys() | decision.offers.keys()):
            wanted = decision.offers.get(name)
            if (wanted and wanted.visit) != self.offers.get(name):
                self._write()
                self.offers[name] = wanted and wanted.visit
                for key, grant in wanted.grants.items() if wanted else ():
                    self._grant(name, key, grant.ticket)
            if wanted and name in self.nodes and self.nodes[name].maintenance_now == self.record.visits[name].request:
                self.edit_node(name, maintenance_now="")
        self.findings = {name: self._take(name, step) for name, step in decision.steps.items()}

    def _roll(self, key, config, nodes, entries):
        deleted = config.record.slots.keys() - nodes.keys() - self.nodes.keys()
        fields = {"suspended": config.suspended, "disruption": config.disruption, "completed": config.completed}
        seen = RolloutSnapshot(config.rules, config.revision, config.generation, nodes, entries, deleted, **fields)
        decision = rollouts.decide(config.record, seen, self.now, model.gates(self.record, key))
        if decision.record != config.record:
            self._write()
        config.record, config.hold = decision.record, decision.hold
        for name in self.nodes:
            slot = config.record.slots.get(name)
            ticket = slot.ticket or None if slot and not slot.withheld else None
            if ticket != self.grants.get(name, {}).get(key):
                self._write()
                self._grant(name, key, ticket)
        return model.Config(config.record, seen)

    def _grant(self, name, key, ticket):
        grants = self.grants.setdefault(name, {})
        if ticket and ticket != grants.get(key):
            assert self.record.visits[name].stage in ("Drained", "Restoring"), (
                f"{name} has a grant before it is drained"
            )
        grants[key] = ticket

    def _take(self, name, step):
        if name not in self.nodes:
            return Finding(step)
        node, visit, found = self.nodes[name], self.record.visits.get(name), {}
        self._write()
        if step.action is Action.INSPECT:
            found = {"names": ["cni"], "empty_and_tainted": node.unconfigured and name not in self.stubborn}
        elif step.action is Action.CORDON and not node.marked:
            ours = visit.cordoned and not node.cordoned
            self.edit_node(name, marked=True, cordoned=node.cordoned or ours, cordon_is_ours=ours)
        elif step.action is Action.EVICT and node.cordoned and name in self.stubborn:
            found = {"awaited": "A PodDisruptionBudget allows no eviction."}
        elif step.action is Action.EVICT and node.cordoned:
            self.drains[name] += name not in self.empty
            self.empty.add(name)
            found = {"names": ["disk"] * (name in self.volumes)}
        elif step.action is Action.AWAIT_DAEMONS and name in self.daemons_down:
            found = {"awaited": "cni is not Ready."}
        elif step.action is Action.UNCORDON and node.cordon_is_ours:
            assert self.agents[name].stage not in ("Changing", "Rebooting", "Verifying"), f"{name} is at work"
            self.uncordon(name)
        elif step.action is Action.UNMARK:
            self.edit_node(name, marked=False)
        return Finding(step, cordoned=self.nodes[name].cordoned, **found)
