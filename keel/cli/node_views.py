"""How `keel nodes` and `keel status --node` show their results."""

import functools
from datetime import timedelta

from keel.cli import cluster, gaps, output, selection, tables
from keel.cli.cluster import Target
from keel.cli.selection import Selection
from keel.errors import KeelError
from keel.fleet import lookup
from keel.fleet.status import by_node, model, poll
from keel.fleet.status.by_node import NodeSummary, Overview
from keel.fleet.status.model import ConfigStatus, NodeStatus
from keel.kube import resources
from keel.kube.resources import Object


def show_nodes(found: Overview, output_format: str) -> None:
    gaps.warn(found.configs)
    if output_format == "json":
        output.result_json([_to_json(each, found) | {"problems": _problems(each)} for each in found.nodes])
    elif found.nodes:
        heads = ["NODE", "STATE", "APPLIED", "FAILED", "LAST-RUN", "MESSAGE"]
        tables.table(heads, list(map(_row, found.nodes)), [each.state for each in found.nodes])
        if (worst := found.nodes[0]).state not in ("applied", "unmatched"):
            output.note(f"See every config on a node with: {cluster.program()} status --node {worst.node.name}")


def status_of_node(
    name: str,
    chosen: Selection,
    target: Target,
    config_namespace: str | None,
    output_format: str,
    *,
    watch: bool,
    timeout: timedelta | None,
) -> None:
    """With `watch`, wait until the node has a result for every config, or has failed one."""
    scope = target.connect() if chosen.names or chosen.sources else selection.widest(target)
    configs = chosen.find(scope)

    def read(earlier: Overview) -> Overview:
        if not chosen.is_given:
            return by_node.of_node(scope.client, lookup.configs(scope), config_namespace, name)
        refs = ((each["metadata"]["name"], each["metadata"]["namespace"]) for each in configs)
        left = [raw for ref in refs if (raw := lookup.get_if_present(scope.client, resources.NODECONFIGS, *ref))]
        uids = {each["metadata"]["uid"] for each in left}
        if gone := [each.ref.key for each in earlier.configs if each.ref.uid not in uids and not each.reverting]:
            raise KeelError(reason="ConfigGone", message=f"NodeConfig {gone[0]} was deleted during the wait.")
        return by_node.of_node(scope.client, left, config_namespace, name)

    found = by_node.of_node(scope.client, configs, config_namespace, name)
    gaps.warn(found.configs)
    if watch:
        _check_that_the_end_shows(found, name)
        with tables.Waiting(name, output_format) as waiting:
            for found in poll.poll(found, read, timeout, waiting.warn):  # noqa: B020
                waiting.show_totals(found.nodes[0].counts, functools.partial(_print_node, found.nodes[0]))
                if found.nodes[0].state == "failed" or not found.nodes[0].counts["waiting"]:
                    break
    _show_node(found, output_format, chosen)
    summary = found.nodes[0]
    if watch and summary.state != "failed" and summary.counts["waiting"]:
        output.error(f"{name} did not apply every config in time.")
    elif watch:
        tables.point_to_retries(summary.results)
    is_done = all(each.state == "applied" or (each.state == "drifted" and one.audit) for one, each in summary.results)
    output.exit_with(bad_input=False, failed=watch and not is_done)


def _check_that_the_end_shows(found: Overview, name: str) -> None:
    """Without the Node's labels, a config that has yet to run there looks like one that does not match."""
    shown = {config.ref.key for config, _ in found.nodes[0].results}
    can_tell = {each.ref.key: each.can_finish if each.ref.key in shown else found.knows_nodes for each in found.configs}
    if blind := [key for key, is_known in can_tell.items() if not is_known]:
        message = f"Cannot tell when {name} has {lookup.some(blind)}. Ask for the rights that are named above."
        raise KeelError(reason="Forbidden", message=message)


def _show_node(found: Overview, output_format: str, chosen: Selection) -> None:
    [summary] = found.nodes
    name, results = summary.node.name, summary.results
    if output_format == "json":
        configs = [each.to_json() | _identity(config) for config, each in results]
        output.result_json(_to_json(summary, found) | {"configs": configs})
    else:
        _print_node(summary)
    matching = {config.ref.key for config, _ in results}
    if chosen.names and (others := [each.ref.key for each in found.configs if each.ref.key not in matching]):
        output.warning(f"{name} is not matched by {lookup.some(others)}.")
    elif not results:
        output.note(f"No NodeConfig matches {name}.")
    for config, each in results[:1]:
        tables.point_to_logs(config, [each])
    for config, each in [pair for pair in results if pair[1].disruption][:1]:
        tables.point_to_maintenance(config, [each])


def _print_node(summary: NodeSummary) -> None:
    name, marks = summary.node.name, ", ".join(_marks(summary))
    output.message(f"{name} ({marks}): {_tally(summary)}" if marks else f"{name}: {_tally(summary)}")
    rows = [
        [config.ref.key, each.label, each.shown_reason or "-", tables.age(each.last_run_time), _message(each)]
        for config, each in summary.results
    ]
    if rows:
        states = [each.state for _, each in summary.results]
        tables.table(["CONFIG", "STATE", "REASON", "LAST-RUN", "MESSAGE"], rows, states)


def _tally(summary: NodeSummary) -> str:
    counts = summary.counts
    others = [f"{number} {state}" for state, number in counts.items() if number and state != "applied"]
    return ", ".join([f"{counts['applied']} of {tables.count(len(summary.results), 'config')} applied", *others])


def _marks(summary: NodeSummary) -> list[str]:
    node = summary.node
    marks = {"not ready": node.is_down, "paused": node.paused, "cordoned": node.cordoned}
    return [mark for mark, holds in (marks | {"reboot pending": summary.reboot_pending}).items() if holds]


def _message(result: NodeStatus) -> str:
    step = f"Step {result.step}: " if result.step else ""
    return result.message if step in result.message else step + result.message


def _row(summary: NodeSummary) -> list[str]:
    counts, words = summary.counts, _marks(summary)
    if summary.state not in ("applied", "unmatched"):
        config, worst = summary.results[0]
        more = len(summary.results) - counts["applied"] - 1
        words.append(f"{config.ref.key}: {worst.shown_reason or worst.state}" + f" (+{more} more)" * bool(more))
    applied, last_run = f"{counts['applied']}/{len(summary.results)}", tables.age(summary.last_run_time)
    return [summary.node.name, summary.state, applied, str(counts["failed"]), last_run, ", ".join(words)]


def _identity(config: ConfigStatus) -> Object:
    ref = config.ref
    return {"name": ref.name, "namespace": ref.namespace, "type": config.type, "revision": config.revision or None}


def _problems(summary: NodeSummary) -> list[Object]:
    return [
        _identity(config)
        | {"state": each.state, "reason": each.reason, "message": each.message}
        | ({"cause": each.cause} if each.cause else {})
        for config, each in summary.results
        if each.state != "applied"
    ]


def _to_json(summary: NodeSummary, found: Overview) -> Object:
    node = summary.node
    marks = {"ready": node.ready, "paused": node.paused, "cordoned": node.cordoned}
    return {
        "name": node.name,
        "state": summary.state,
        **(marks if found.knows_nodes else dict.fromkeys(marks)),
        "rebootPending": summary.reboot_pending,
        "lastRunTime": model.timestamp(summary.last_run_time),
        "summary": {"matched": len(summary.results), **summary.counts},
    }
