"""How maintenance is shown: wrapped, and on one screen however many nodes there are."""

import re
import textwrap
from collections import Counter
from collections.abc import Sequence

from keel.api.v1 import status
from keel.cli import output, tables
from keel.fleet import lookup
from keel.fleet.maintenance import model
from keel.fleet.maintenance.model import NextWindow, NodeState, Overview
from keel.fleet.preview.impact import Impact
from keel.maintenance import obstacles
from keel.maintenance.obstacles import BudgetUse, Obstacle

_WIDTH = 80
_MOST_GROUPS = 6
"""Of the nodes in maintenance, and again of those that wait."""
_MOST_BLOCKERS = 10
_NAME = re.compile(r"[\w-]+(?:\.[\w-]+)*")


def overview(found: Overview, *, all_nodes: bool) -> None:
    busy = [each for each in found.nodes if each.stage != model.WAITING]
    waiting = [each for each in found.nodes if each.stage == model.WAITING]
    state = {True: "Maintenance is on", False: "Maintenance is off", None: "Maintenance"}[found.enabled]
    title = "Maintenance is on, but cannot work" if found.enabled and found.problem else state
    paragraph(f"{title}: {tables.count(len(busy), 'node')} in maintenance, {len(waiting)} waiting.")
    if found.problem:
        paragraph(found.problem.message, colour="red")
    _windows(found.windows, "")
    for index, use in enumerate(found.budgets):
        paragraph(f"budgets[{index}]: {_budget(use)}")
    if found.reboot_pending:
        paragraph(f"reboot pending, and left to others: {lookup.some(found.reboot_pending)}")
    rest: Counter[str] = Counter()
    for nodes in (busy, waiting):
        groups, most = ([[each] for each in nodes], len(nodes)) if all_nodes else (_alike(nodes), _MOST_GROUPS)
        for group in groups[:most]:
            _group(group, found.problem)
        rest.update(each.stage for group in groups[most:] for each in group)
    if rest:
        output.result("")
        paragraph(f"Also {', '.join(f'{n} {stage}' for stage, n in rest.items())}. For every node, add --all-nodes.")


def impact(found: Impact) -> None:
    """Print what a plan would cost the cluster."""
    counts = [tables.count(len(found.nodes), "node"), tables.count(len(found.drains), "drain")]
    counts.append(tables.count(len(found.reboots), "reboot"))
    counts += [f"{len(found.maybe_reboots)} more if a role asks"] if found.maybe_reboots else []
    paragraph(f"maintenance: {', '.join(counts)}")
    if found.unknown:
        paragraph(f"not known for {tables.count(len(found.unknown), 'node')}: {lookup.some(found.unknown)}", "  ")
    _windows(found.windows, "  ")
    for group in _alike(found.held_back)[:_MOST_GROUPS]:
        paragraph(f"would wait: {lookup.some([each.name for each in group])}", "  ", colour="magenta")
        paragraph(_why(group), "    ")
    blockers = found.blockers or ()
    for each in blockers[:_MOST_BLOCKERS]:
        verb = "would block" if each.lasting else "would delay"
        paragraph(f"{verb} the drain of {each.node}: {each.message}", "  ", colour="red" if each.lasting else None)
    if blockers[_MOST_BLOCKERS:]:
        paragraph(f"and {len(blockers) - _MOST_BLOCKERS} more. For every pod, add -o json.", "  ")
    elif found.blockers == [] and found.drains:
        paragraph("No pod would block a drain now.", "  ")


def paragraph(text: str, indent: str = "", *, colour: str | None = None) -> None:
    """Print wrapped lines. A name is never broken, so that it can be copied."""
    if output.width():
        output.message(text, colour=colour, indent=indent)
        return
    wrapper = textwrap.TextWrapper(_WIDTH, indent, f"{indent}  ", break_long_words=False, break_on_hyphens=False)
    for line in wrapper.wrap(text):
        output.result(line, colour=colour)


def _windows(windows: Sequence[NextWindow], indent: str) -> None:
    for each in windows:
        whose = f" for {tables.count(each.nodes, 'node')}" if windows[1:] else ""
        paragraph(f"window{whose}: {_window(each)}", indent)


def _window(window: NextWindow) -> str:
    if (opening := window.opening) is None:
        return "none selects them, so they never go"
    if not (opening.start and opening.not_after):
        return "always open"
    until = f"work may begin until {obstacles.when(opening.not_after)}"
    return f"open; {until}" if window.is_open else f"opens at {obstacles.when(opening.start)}; {until}"


def _budget(use: BudgetUse) -> str:
    among = tables.count(len(use.selected), "node")
    size = f"{len(use.unavailable)} of {use.limit} used, among {among}" if use.limit else f"a freeze of {among}"
    by_cause: dict[str, list[str]] = {}
    for name, cause in sorted(use.unavailable.items()):
        by_cause.setdefault(cause, []).append(name)
    return "; ".join([size, *(f"{cause}: {lookup.some(names)}" for cause, names in by_cause.items())])


def _alike(nodes: Sequence[NodeState]) -> list[list[NodeState]]:
    groups: dict[object, list[NodeState]] = {}
    for each in nodes:
        reason = each.obstacle and each.obstacle.reason
        groups.setdefault((each.stage, each.disruption, each.configs, reason, _nameless(each)), []).append(each)
    return sorted(groups.values(), key=lambda each: (not (each[0].obstacle and each[0].obstacle.stalled), -len(each)))


def _nameless(node: NodeState) -> str:
    message = node.obstacle.message if node.obstacle else ""
    if node.name not in message:
        return message
    return _NAME.sub(lambda word: "NODE" if word[0] == node.name else word[0], message)


def _why(group: Sequence[NodeState]) -> str:
    said = group[0].obstacle or Obstacle("", "")
    reason = "" if said.reason == group[0].stage else said.reason
    return status.one_line(": ".join(filter(None, (reason, _nameless(group[0]) if group[1:] else said.message))))


def _group(group: Sequence[NodeState], problem: Obstacle | None) -> None:
    first, names = group[0], lookup.some([each.name for each in group])
    if group[1:]:
        title = f"{len(group)} nodes {first.stage}: {names}"
    else:
        title = f"{names}: {first.stage}" + (f" ({tables.age(first.since)})" if first.since else "")
    colour = "red" if first.obstacle and first.obstacle.stalled else None if first.stage == model.WAITING else "yellow"
    output.result("")
    paragraph(title, colour=colour)
    paragraph(f"{first.disruption} for {lookup.some(first.configs)}", "    ")
    paragraph(problem.reason if problem and first.obstacle == problem else _why(group), "    ")
