"""The rollout's decision against simulated agents, with lagging caches and a controller that dies anywhere."""

import dataclasses
import itertools
from datetime import UTC, datetime, timedelta

import hypothesis
from hypothesis import stateful
from hypothesis import strategies as st

from keel.api.progress import NodeInfo
from keel.api.v1.noderollout import NodeRolloutSpec
from keel.api.v1.policies import Rollout
from keel.api.v1.status import NodeEntry, Tickets
from keel.controller.rollout import decide
from keel.controller.rollout.snapshot import RolloutSnapshot

NAMES = list("abcde")
SOAK = timedelta(seconds=10)
nodes = st.sampled_from(NAMES)
lags = st.sampled_from([0, 0, 1, 4, 100])


class Fleet(stateful.RuleBasedStateMachine):
    """What is true is kept apart from the NodeRollout, and the checks are made against that."""

    @stateful.initialize(
        budget=st.sampled_from([1, 2, "40%"]), max_failures=st.integers(0, 1), canaries=st.sets(nodes, max_size=2)
    )
    def begin(self, budget, max_failures, canaries):
        canary = {"matchLabels": {"canary": "yes"}} if canaries else None
        self.rules = Rollout(max_unavailable=budget, max_failures=max_failures, soak="10s", canary=canary)
        self.now = datetime(2026, 1, 1, tzinfo=UTC)
        self.nodes = {each: NodeInfo(each, each, {"canary": "yes"} if each in canaries else {}) for each in NAMES}
        self.canaries, self.unlabelled = canaries, set()
        self.entries = {each: NodeEntry(node_uid=each, rollout=Tickets()) for each in NAMES}
        self.generation, self.tickets = 1, itertools.count()
        self.record, self.grants = NodeRolloutSpec(config="a/b", config_uid="u"), {}
        self.running, self.soaking, self.succeeded, self.failed = {}, {}, set(), set()
        self.history, self.complete = [], False
        for name in NAMES:
            self.agent_looks(name)

    @property
    def revision(self):
        return f"r{self.generation}"

    def answer(self, name, **tickets):
        entry = self.entries[name]
        self.entries[name] = entry.model_copy(update={"rollout": entry.rollout.model_copy(update=tickets)})

    def report(self, name, revision, succeeds):
        self.now += timedelta(seconds=1)
        result = {"last_result": "success" if succeeds else "error", "phase": "Applied" if succeeds else "Failed"}
        news = result | {"revision": revision, "last_run_time": self.now}
        self.entries[name] = self.entries[name].model_copy(update=news)
        if succeeds:
            self.succeeded.add((name, revision))
            self.failed.discard((name, revision))

    @stateful.rule(name=nodes, restarts=st.booleans())
    def agent_looks(self, name, restarts=False):
        if name not in self.nodes or name in self.running:
            return
        entry = self.entries[name]
        is_retry = (entry.revision, entry.last_result) == (self.revision, "error")
        if name in self.unlabelled or (entry.revision == self.revision and not is_retry):
            self.answer(name, requested="", revision="")
        elif restarts or entry.rollout.revision != self.revision:
            self.answer(name, requested=f"t{next(self.tickets)}", revision=self.revision)
            self.entries[name] = self.entries[name].model_copy(update={"phase": "Failed" if is_retry else "Waiting"})
        tickets, granted = self.entries[name].rollout, self.grants.get(name)
        if granted and granted == tickets.requested:
            self.running[name] = tickets
            self.soaking.pop(name, None)
        elif granted and granted != tickets.used:
            self.answer(name, returned=granted)

    @stateful.precondition(lambda self: self.running)
    @stateful.rule(which=st.integers(0, 1), succeeds=st.booleans())
    def run_ends(self, which, succeeds):
        name = sorted(self.running)[which % len(self.running)]
        tickets = self.running.pop(name)
        self.report(name, tickets.revision, succeeds)
        self.answer(name, requested="", revision="", used=tickets.requested)
        self.soaking[name] = self.now
        if not succeeds:
            self.failed.add((name, tickets.revision))

    @stateful.rule(name=nodes, event=st.sampled_from(["flaps", "flaps", "recovers", "leaves", "unlabelled"]))
    def something_befalls(self, name, event):
        if (node := self.nodes.get(name)) is None:
            return
        self.now += timedelta(seconds=1)
        if event == "flaps":
            self.nodes[name] = dataclasses.replace(node, ready=not node.ready, ready_since=self.now)
        elif event == "recovers" and (name, self.revision) in self.failed and name not in self.running:
            # An agent from before retries took a slot. No controller can keep it within the budget.
            self.answer(name, requested="", revision="")
            self.report(name, self.revision, succeeds=True)
        elif event == "unlabelled":
            self.unlabelled.add(name)
        elif event == "leaves":
            if tickets := self.running.pop(name, None):
                self.failed.add((name, tickets.revision))
            del self.nodes[name]

    @stateful.rule(seconds=st.sampled_from([3, 11]))
    def time_passes(self, seconds):
        self.now += timedelta(seconds=seconds)

    @stateful.rule()
    def spec_is_edited(self):
        self.generation += 1

    @stateful.invariant()
    def caches_could_have_seen_this(self):
        selected = {name: node for name, node in self.nodes.items() if name not in self.unlabelled}
        self.history.append((self.generation, dict(self.entries), selected, self.nodes.keys() - selected.keys()))

    @stateful.rule(lags=st.tuples(lags, lags, lags), writes=st.integers(0, 6))
    def controller_looks(self, lags, writes):
        """Each is a new leader, whose caches may be older than the last one's. It dies after so many writes."""
        self.caches_could_have_seen_this()
        (generation, *_), (_, entries, *_), (*_, selected, unselected) = (self.history[-1 - lag :][0] for lag in lags)
        deleted = self.record.slots.keys() - selected.keys() - unselected - self.nodes.keys()
        seen = RolloutSnapshot(self.rules, f"r{generation}", generation, selected, entries, deleted, unselected)
        decision = decide.decide(self.record, seen, self.now)
        self.complete = decision.complete
        if writes:
            self.check_admissions(decision.record, seen)
            self.record = decision.record
            wanted = {name: slot.ticket for name, slot in self.record.slots.items()}
            for name in [each for each in NAMES if self.grants.get(each) != wanted.get(each)][: writes - 1]:
                self.grants[name] = wanted.get(name)

    @stateful.rule(succeeds=st.sampled_from([True, True, False]))
    def a_whole_round(self, succeeds):
        """Single steps alone would seldom get a rollout far."""
        while self.running:
            self.run_ends(0, succeeds)
        self.controller_looks((0, 0, 0), 9)
        for name in NAMES:
            self.agent_looks(name)
        self.time_passes(6)

    def check_admissions(self, after, seen):
        before = self.record.slots
        for name, slot in after.slots.items():
            if not slot.ticket or (name in before and before[name].ticket == slot.ticket):
                continue
            failed_before = any(each == name for each, _ in self.failed) or name in after.failures
            in_need = failed_before or (name in before and not seen.nodes[name].ready)
            assert seen.nodes[name].ready or in_need or seen.entries[name].last_result == "error"
            if not in_need:
                for canary in (self.canaries & seen.nodes.keys()) if name not in self.canaries else ():
                    assert canary not in after.slots or canary in after.failures or canary in seen.retries
                    assert (canary, slot.revision) in self.succeeded | self.failed or canary in after.failures
            # A failure in a slot that is still held may be on its way. Any other must have been counted.
            known = {each for each, revision in self.failed if revision == slot.revision} - after.slots.keys()
            assert len(known) <= self.rules.max_failures or (name, slot.revision) in self.failed

    @stateful.invariant()
    def the_budget_holds(self):
        fresh = {name for name, ended in self.soaking.items() if self.now < ended + SOAK}
        unavailable = self.running.keys() | (fresh & self.nodes.keys()) - self.unlabelled
        assert len(unavailable) <= self.rules.budget(len(NAMES))

    def check_that_nobody_starves(self, selected):
        """With the same revision, one node failing for ever keeps neither new nodes nor other retries out."""
        rules, hopeless = self.rules, min(selected)
        self.rules = rules.model_copy(update={"max_failures": len(NAMES), "canary": None})
        canaries, self.canaries = self.canaries, set()
        for _ in range(40):
            while self.running:
                self.run_ends(0, succeeds=min(self.running) != hopeless)
            for name in NAMES:  # Its backoff is shorter than the soak, so it asks again while it holds its slot.
                self.agent_looks(name)
            self.controller_looks((0, 0, 0), 9)
            for name in NAMES:
                self.agent_looks(name)
            self.time_passes(6)
            self.the_budget_holds()
            if {(name, self.revision) for name in selected - {hopeless}} <= self.succeeded:
                break
        else:
            raise AssertionError(f"Only {self.succeeded} have succeeded.")
        self.rules, self.canaries = rules, canaries

    def teardown(self):
        """Whatever has happened, a good revision reaches every node once all are well."""
        if not hasattr(self, "nodes") or not (selected := self.nodes.keys() - self.unlabelled):
            return
        if not self.canaries & selected:
            self.rules, self.canaries = self.rules.model_copy(update={"canary": None}), set()
        self.nodes = {name: dataclasses.replace(node, ready=True) for name, node in self.nodes.items()}
        self.check_that_nobody_starves(selected)
        self.spec_is_edited()
        for _ in range(40):
            self.a_whole_round(succeeds=True)
            if self.complete:
                break
            self.the_budget_holds()
        assert {(name, self.revision) for name in selected} <= self.succeeded
        assert (self.record.slots, self.record.failures) == ({}, {})


TestFleet = Fleet.TestCase
TestFleet.settings = hypothesis.settings(max_examples=200, stateful_step_count=50)
