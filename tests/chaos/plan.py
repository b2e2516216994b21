"""What a run does, as a function of its seed alone."""

import itertools
import random
from dataclasses import dataclass

from tests.chaos import apps

# Each strikes one node, or else the controller or the API server once that node has reached the step's moment.
FAULTS = (
    *["kill-agent"] * 5,
    *["kill-controller"] * 2,
    "kill-agent-and-controller",
    "stop-agent",
    "reboot",
    "kill-host",
    "cut-off-agent",
    "cut-off-all",
    "kill-api-server",
)
DELETES = ("orphan", "revert")


@dataclass(frozen=True)
class Change:
    verb: str
    """create, edit, rotate (the Secret), orphan (delete), revert (delete with deletionPolicy: Revert), or break
    (an edit that fails its health check, and is taken back once the nodes have rolled back)."""
    app: str
    value: str = ""

    def __str__(self):
        return f"{self.verb} {self.app} {self.value}".strip()


@dataclass(frozen=True)
class Step:
    change: Change
    fault: str
    node: int
    moment: str
    downtime: float = 0
    meanwhile: Change | None = None
    """Made before the fault ends."""

    def __str__(self):
        meanwhile = f", meanwhile {self.meanwhile}" if self.meanwhile else ""
        return f"{self.change}; {self.fault} for {self.downtime} s when node-{self.node} is {self.moment}{meanwhile}"


def rounds(seed, count, nodes):
    """Return lists of steps. apps.AT_THE_START exist before the first, and all is checked after each."""
    planner = _Planner(random.Random(seed), nodes)
    return [planner.round() for _ in range(count)]


def _deck(chance, cards):
    """Every card comes up before any comes again, so that a short run is varied too."""
    while True:
        yield from chance.sample(cards, len(cards))


class _Planner:
    def __init__(self, chance, nodes):
        self._chance, self._nodes = chance, nodes
        self._faults, self._apps = _deck(chance, FAULTS), _deck(chance, list(apps.APPS))
        self._values = itertools.count(1)
        self._existing = set(apps.AT_THE_START)
        self._earlier = []

    def round(self):
        self._earlier = []
        return [self._step() for _ in range(self._chance.choice((1, 2, 2, 3)))]

    def _step(self):
        change = next(filter(None, map(self._change, self._apps)))
        moment = self._chance.choice(apps.APPS[change.app].moments(change.verb))
        meanwhile = None
        if self._chance.random() < 0.4:
            meanwhile = self._change(change.app if self._chance.random() < 0.6 else next(self._apps), spare=True)
        node, downtime = self._chance.randrange(self._nodes), self._chance.choice((0, 0, 0.5, 2))
        return Step(change, next(self._faults), node, moment, downtime, meanwhile)

    def _change(self, app, spare=False):
        verbs = [verb for verb in self._verbs(app) if not (spare and verb == "break")]
        if not verbs or (spare and len({each.app for each in self._earlier} | {app}) > 2):
            return None  # Some app must be left for each of the round's steps.
        verb = self._chance.choice(verbs)
        prefix = apps.BROKEN if verb == "break" else "v"
        change = Change(verb, app, "" if verb in DELETES else f"{prefix}{next(self._values)}")
        self._earlier.append(change)
        (self._existing.discard if verb in DELETES else self._existing.add)(app)
        return change

    def _verbs(self, app):
        """Return the changes after which the round still has exactly one right outcome."""
        earlier = {each.verb for each in self._earlier if each.app == app}
        if app not in self._existing:
            return [] if earlier else ["create"]
        if apps.APPS[app].secret:  # After two changes, status would not say which of them its revision is of.
            if earlier:
                return [] if "create" in earlier else ["revert"]
            return ["rotate", "rotate", "rotate", "edit", "revert"]
        if "break" in earlier:
            return []
        if "create" in earlier:  # It may lack its finalizer.
            return ["edit"]
        if earlier:  # An orphan may or may not get the edit.
            return ["edit", "edit", "revert"]
        breaks = isinstance(apps.APPS[app], apps.AppWithSteps) and apps.APPS[app].rolls_back
        return ["edit", "edit", "edit", "edit", "orphan", "revert", *["break"] * 5 * breaks]
