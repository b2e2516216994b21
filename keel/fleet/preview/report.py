"""What a plan tells its reader, in any form: the totals, and what is worth showing. Pure."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from keel import errors
from keel.api.progress import NodeInfo
from keel.api.v1 import nodeconfig
from keel.api.v1.selector import LabelSelector
from keel.fleet import lookup
from keel.fleet.preview.impact import Impact
from keel.fleet.preview.pruning import Deletion
from keel.fleet.preview.subjects import PlannedConfig
from keel.fleet.preview.summary import STATES, Forecast, Group

WORDS = {
    "failed": "would fail",
    "changed": "would change",
    "renamed": "would be renamed",
    "deleted": "would be deleted",
    "unknown": "unknown",
    "waiting": "would wait",
    "drifted": "drifted",
    "released": "would stop matching",
    "skipped": "skipped",
    "unmatched": "with no node",
    "unchanged": "unchanged",
}
_ORIGINS = {"new": "new", "existing": "", "affected": "not in the files, but affected"}


@dataclass(frozen=True)
class Report:
    forecasts: Sequence[Forecast]
    all_nodes: int
    deletions: Sequence[Deletion] = ()
    cost: Impact | None = None
    errors: Sequence[str] = ()
    """What kept documents from being planned, in words that quote no Secret."""
    warnings: Sequence[str] = ()
    show_unchanged: bool = False
    is_partial: bool = False
    """Some stored configs that the files may affect were not checked."""

    def totals(self) -> list[str]:
        """Return a line for the configs and one for the nodes. Each counts once, under its gravest state."""
        configs = Counter(_gravest(each) for each in self.forecasts)
        configs.update("renamed" if each.renamed_to else "deleted" for each in self.deletions)
        said = [(name, one.prediction.state) for each in self.forecasts for one in each.groups for name in one.nodes]
        reverts = (each for each in self.deletions if each.policy == "Revert" and not each.renamed_to)
        said += [(name, "changed") for each in reverts for name in each.nodes]
        # A node that skips one config and has all the others is unchanged.
        nodes = dict(sorted((each for each in said if each[1] != "skipped"), key=lambda each: -STATES.index(each[1])))
        by_state = Counter[str](nodes.values())
        by_state["unchanged"] += max(0, self.all_nodes - len(nodes))
        if self.errors or self.is_partial:  # What was not checked may change any node.
            by_state["unknown"] += by_state.pop("unchanged")
        lines = [_tally(configs, "config"), _tally(by_state, "node")]
        if self.errors:
            lines.insert(0, f"Incomplete: the files have {count(len(self.errors), 'error')}")
        return lines

    def shown(self) -> list[tuple[Forecast, list[Group]]]:
        """Return the configs to show with their groups, the gravest first."""
        found = []
        for each in sorted(self.forecasts, key=lambda each: list(WORDS).index(_gravest(each))):
            groups = [group for group in each.groups if self.show_unchanged or _is_news(group)]
            if groups or self.show_unchanged or each.origin == "new":
                found.append((each, groups))
        return found

    def hidden(self) -> str:
        number = len(self.forecasts) - len(self.shown())
        return f"Not shown: {count(number, 'config')} with no change. Add --show-unchanged." if number else ""

    def origin(self, forecast: Forecast) -> str:
        return "renamed" if self.renamed_from(forecast) else _ORIGINS[forecast.origin]

    def renamed_from(self, forecast: Forecast) -> str:
        return next((each.key for each in self.deletions if each.renamed_to == forecast.key), "")

    def headline(self, forecast: Forecast) -> str:
        counts = [f"{number} {WORDS[state]}" for state in STATES if (number := forecast.count(state))]
        return "; ".join([f"matches {forecast.matched} of {count(self.all_nodes, 'node')}", *counts])

    def to_json(self) -> list[dict[str, object]]:
        found = []
        for each in self.forecasts:
            found.append(each.to_json())
            if self.cost and each.key in self.cost.configs:
                found[-1]["maintenance"] = self.cost.to_json()
            if old := self.renamed_from(each):
                found[-1]["renamedFrom"] = old
        return found + [each.to_json() for each in self.deletions]


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def title(group: Group) -> str:
    return f"{count(len(group.nodes), 'node')} {WORDS[group.prediction.state]}"


def details(group: Group) -> list[str]:
    said = group.prediction
    lines = [] if said.reason in ("WouldChange", "Unchanged") else [f"{said.reason}: {said.message}"]
    lines += [f"{verb} {', '.join(of)}" for verb, of in (("restarts", said.restarts), ("reloads", said.reloads)) if of]
    if said.disruption:
        lines.append(f"disruption: {said.disruption}; reboot: {said.reboot}")
    return [*lines, *(f"warning: {each}" for each in said.warnings)]


def consequences(deletion: Deletion) -> list[str]:
    """Return what the deletion does to the nodes."""
    if deletion.kind != nodeconfig.KIND:
        return ["It is a KeelConfig. The configs are checked without it."]
    nodes = count(len(deletion.nodes), "node")
    if not deletion.nodes:
        effect = "it matches no node"
    elif deletion.policy != "Revert":
        effect = f"its changes stay on {nodes}: {lookup.some(deletion.nodes)}"
    elif deletion.renamed_to:
        effect = f"what the new config does not want is reverted on {nodes}: {lookup.some(deletion.nodes)}"
    else:
        effect = f"its changes are reverted on {nodes}: {lookup.some(deletion.nodes)}"
    lines = [f"deletionPolicy {deletion.policy}: {effect}"]
    if deletion.renamed_to and deletion.policy == "Revert":
        lines.append("Apply the new config before this one is deleted, or all of it is reverted first.")
    return [*lines, *(f"warning: {each}" for each in deletion.warnings)]


def unmatched(planned: Sequence[PlannedConfig], nodes: Sequence[NodeInfo]) -> Iterator[str]:
    """Yield a warning for each config of the files whose selector matches no node, with the label at fault."""
    for each in planned:
        selector = each.selectors[0]
        if each.in_files and selector and not any(selector.matches(node.labels) for node in nodes):
            yield f"{each.config.ref.key}: its nodeSelector matches no node. {_why_none(selector, nodes)}"


def _why_none(selector: LabelSelector, nodes: Sequence[NodeInfo]) -> str:
    wanted = [(key, [value]) for key, value in selector.match_labels.items()]
    wanted += [(each.key, each.values) for each in selector.match_expressions if each.operator in ("In", "Exists")]
    for key, values in wanted:
        present = sorted({node.labels[key] for node in nodes if key in node.labels})
        if not present:
            near = errors.nearest(key, {name for node in nodes for name in node.labels})
            return f"No node has the label {key}. " + (f'Did you mean "{near}"?' if near else "Check its spelling.")
        if values and set(values).isdisjoint(present):
            quoted = [f'"{each}"' for each in present]
            return f"No node has {key}={' or '.join(values)}. The nodes have {lookup.some(quoted)}."
    return "Compare it with: kubectl get nodes --show-labels"


def _is_news(group: Group) -> bool:
    said = group.prediction  # A suspended config is not checked, so it may well differ.
    return said.state not in ("unchanged", "skipped") or said.reason == "Suspended" or bool(said.warnings)


def _gravest(forecast: Forecast) -> str:
    states = {each.prediction.state for each in forecast.groups}
    if "unchanged" in states:
        states.discard("skipped")
    return min(states, key=STATES.index) if states else "unmatched"


def _tally(counts: Counter[str], noun: str) -> str:
    parts = [f"{counts[state]} {words}" for state, words in WORDS.items() if counts[state]]
    return count(counts.total(), noun) + (f": {', '.join(parts)}" if parts else "")
