"""Maintenance against simulated agents, with lagging caches and a controller that dies between any two writes."""

from datetime import timedelta

import hypothesis
from hypothesis import stateful
from hypothesis import strategies as st

from tests.controller.maintenance.world import World

NAMES = "abcd"
CONFIGS = [f"config-{number}" for number in range(5)]
nodes, configs = st.sampled_from(NAMES), st.sampled_from(CONFIGS)
lags = st.tuples(*[st.sampled_from([0, 0, 1, 3, 12])] * 3)
writes = st.sampled_from([None, None, 0, 1, 2, 3, 5])


class Crashes(stateful.RuleBasedStateMachine):
    """Nothing goes wrong but Keel's own processes. The world itself checks each grant, uncordon and start of work."""

    @stateful.initialize(budget=st.integers(1, 2), slots=st.sampled_from([1, "100%"]), bad=st.booleans())
    def begin(self, budget, slots, bad):
        self.world = world = World(NAMES, budgets=[{"maxUnavailable": budget}], soak="10s")
        self.budget = budget
        for key in CONFIGS:
            world.add(key, maxUnavailable=slots if key == CONFIGS[0] else "100%", bad=bad and key == CONFIGS[-1])
        world.run_for(seconds=29)

    @stateful.rule(rounds=st.lists(st.tuples(st.sets(nodes, max_size=2), writes), min_size=1, max_size=6))
    def rounds_with_crashes(self, rounds):
        for dead, writes in rounds:
            for name in sorted(self.world.agents.keys() - dead):
                self.world.agents[name].step()
            self.world.control(writes=writes)
            self.world.now += timedelta(seconds=8)
            self.the_budget_holds()

    @stateful.rule(rounds=st.integers(1, 8))
    def good_rounds(self, rounds):
        for _ in range(rounds):
            self.world.round()
            self.the_budget_holds()

    @stateful.rule(lags=lags, writes=writes)
    def the_controller_looks_through_old_caches(self, lags, writes):
        self.world.control(lags, writes)

    @stateful.invariant()
    def the_budget_holds(self):
        world = self.world
        working = {name for name, each in world.agents.items() if each.stage in ("Changing", "Rebooting", "Verifying")}
        assert (
            len(working | {name for name, each in world.nodes.items() if each.cordoned or not each.ready})
            <= self.budget
        )

    @stateful.invariant()
    def no_further_node_tries_after_a_failure(self):
        for bad in self.world.bad_revisions:
            assert len({name for name, *change in self.world.worked if tuple(change) == bad}) <= self.budget

    def heal(self):
        """Return whether nothing has happened that costs a node a second drain."""
        failed = self.world.bad_revisions & {(key, each.revision) for key, each in self.world.configs.items()}
        for key, _ in sorted(failed):
            self.world.edit(key)
        return not failed

    def teardown(self):
        if world := getattr(self, "world", None):
            undisturbed = self.heal()
            world.until(lambda: self.the_budget_holds() or world.is_at_rest(), seconds=40)
            assert not any(each.cordoned or each.marked for each in world.nodes.values())
            assert not any(world.offers.values())
            if undisturbed:
                assert world.drains == world.reboots == dict.fromkeys(NAMES, 1)


class Mishaps(Crashes):
    """People and other tools interfere too."""

    @stateful.rule(key=configs, event=st.sampled_from(["edited", "broken", "deleted", "suspended"]))
    def something_befalls_a_config(self, key, event):
        if key in self.world.configs and event == "deleted":
            del self.world.configs[key]
        elif key in self.world.configs and event == "suspended":
            self.world.configs[key].suspended ^= True
        elif key in self.world.configs:
            self.world.edit(key, bad=event == "broken")

    @stateful.rule(name=nodes)
    def someone_uncordons(self, name):
        self.world.uncordon(name)

    @stateful.rule(name=nodes)
    def a_pod_will_not_go(self, name):
        self.world.stubborn ^= {name}

    @stateful.rule()
    def failures_are_held_from_now_on(self):
        self.world.holds = True

    @stateful.rule()
    def half_an_hour_passes(self):
        self.world.now += timedelta(minutes=31)

    def heal(self):
        world = self.world
        super().heal()
        world.stubborn, world.holds = set(), False
        for each in world.configs.values():
            each.suspended = False
        for _ in range(2):  # The second time is for a backoff that the first has brought about.
            world.run_for(minutes=3)
            for name in [each for each in NAMES if world.stage(each) == "Held"]:
                world.uncordon(name)
            world.now += timedelta(days=1)
        return False


TestCrashes, TestMishaps = Crashes.TestCase, Mishaps.TestCase
TestCrashes.settings = TestMishaps.settings = hypothesis.settings(max_examples=15, stateful_step_count=20)
