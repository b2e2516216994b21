import dataclasses
import functools
from collections.abc import Sequence
from datetime import timedelta

import click

from keel.cli import cluster, gaps, live, node_views, options, output, selection, several, tables
from keel.cli.cluster import Target
from keel.cli.selection import Selection
from keel.errors import KeelError
from keel.fleet import lookup, remains
from keel.fleet.lookup import Scope
from keel.fleet.status import poll
from keel.fleet.status.model import ConfigStatus
from keel.fleet.status.poll import Poller

_WATCH_ORDER = {"failed": 0, "stalled": 0, "suspended": 2, "unmatched": 2, "applied": 3}


@click.command("status")
@selection.of_configs
@click.option("--node", metavar="NODE", shell_complete=cluster.node_names, help="Show each config on this node.")
@click.option("-w", "--watch", is_flag=True, help="With NAME, wait for the result. Without, show changes as they come.")
@click.option("--all-nodes", is_flag=True, help="Read every node, even in a cluster so large that a sample is shown.")
@cluster.timeout
@options.config_namespace
@cluster.of_configs
@options.output_format
def command(
    chosen: Selection,
    node: str | None,
    watch: bool,
    all_nodes: bool,
    timeout: timedelta | None,
    config_namespace: str | None,
    target: Target,
    output_format: str,
) -> None:
    """Show how many nodes have each NodeConfig, or each node for NAME.

    A node counts as applied or failed only if it has run the present spec with the present ConfigMaps. With NAME,
    --watch exits with 0 once every matching node has applied it, and with 1 as soon as one has failed. A
    rollout is followed until its last soak ends or it stalls, and a revert until the NodeConfig is gone. It waits
    for a maintenance window, a budget or a pending reboot, and exits with 1 if maintenance needs a person.

    Several names, -l and -f give a row for each config, and --watch waits for them all. --node gives a row for each
    config on that node, from every namespace unless one is named, and --watch waits for that node alone.
    """
    if timeout and not watch:
        raise click.UsageError("--timeout needs --watch.")
    if node is not None:
        node_views.status_of_node(node, chosen, target, config_namespace, output_format, watch=watch, timeout=timeout)
        return
    scope, name = target.connect(), chosen.single
    reader = Poller(scope.client, config_namespace, every_node=all_nodes)
    if name is None and chosen.is_given:
        _show_several(scope, reader, chosen, output_format, watch, timeout)
        return
    if name is None:
        _show_all(scope, reader, output_format, watch, timeout)
        return
    config = reader.of(lookup.config(scope, name))
    gaps.warn([config])
    if watch:
        config, is_gone = _wait(reader, config, timeout, output_format)
        if is_gone:
            _show_gone(config, _what_stayed(scope, config), output_format)
            return
    _show_one(config, output_format)
    if watch and config.result is None:
        output.error(f"{config.ref.key} did not reach every node in time.")
    elif watch and config.result == "failed":
        tables.point_to_retries((config, each) for each in config.nodes)
    output.exit_with(bad_input=False, failed=watch and config.result != "applied")


def _wait(
    reader: Poller, config: ConfigStatus, timeout: timedelta | None, output_format: str
) -> tuple[ConfigStatus, bool]:
    """Return the last reading, and whether the config has been reverted and is gone since."""
    if not config.can_finish:
        message = f"Cannot tell when every node has {config.ref.key}. Ask for the right to list what is named above."
        raise KeelError(reason="Forbidden", message=message)
    latest = config
    with tables.Waiting(config.ref.key, output_format) as waiting:
        try:
            for latest in poll.poll(config, reader.again, timeout, waiting.warn):
                waiting.show(latest.nodes, latest)
                if latest.result:
                    break
        except KeelError as error:
            if error.reason == "ConfigGone" and latest.reverting:
                return latest, True
            raise
    return latest, False


def _what_stayed(scope: Scope, config: ConfigStatus) -> dict[str, str]:
    found = remains.in_status(config)
    try:
        found |= remains.in_events(scope.client, config)
    except KeelError as error:
        output.warning(f"Whether something stayed on the last nodes is not known. {error.message}")
    return dict(sorted(found.items()))


def _as_deleted(config: ConfigStatus, stayed: dict[str, str]) -> dict[str, object]:
    nothing = dataclasses.replace(config, nodes=(), rollout=None, reverting=False)
    return nothing.to_json() | {"state": "deleted", "stayed": stayed}


def _show_gone(config: ConfigStatus, stayed: dict[str, str], output_format: str) -> None:
    if output_format == "json":
        output.result_json(_as_deleted(config, stayed))
    else:
        output.result(f"{config.ref.key} ({config.shown_type}) is gone.")
    for message in dict.fromkeys(stayed.values()):
        nodes = [name for name, said in stayed.items() if said == message]
        output.warning(f"Not all was reverted on {lookup.some(nodes)}. {message}")


def _show_one(config: ConfigStatus, output_format: str) -> None:
    if output_format == "json":
        output.result_json(config.to_json())
    else:
        marks = ", suspended" * config.suspended + ", reverting" * config.reverting
        output.message(f"{config.ref.key} ({config.shown_type}{marks}): {tables.tally(config)}")
        if news := tables.rollout_of(config):
            output.message(news, label="rollout:")
        if config.nodes:
            tables.nodes(config.nodes)
    if config.summary:
        output.note("These are the controller's counts, and a sample of the nodes. For every node, add --all-nodes.")
    if config.knows_nodes and not config.matched:
        output.warning(f"{config.ref.key} matches no node.")
    tables.point_to_logs(config, config.nodes)
    tables.point_to_maintenance(config, config.nodes)


def _show_several(
    scope: Scope, reader: Poller, chosen: Selection, output_format: str, watch: bool, timeout: timedelta | None
) -> None:
    configs = [reader.of(raw) for raw in chosen.find(scope)]
    gaps.warn(configs)
    if any(each.ref.namespace != scope.namespace for each in configs):
        scope = dataclasses.replace(scope, everywhere=True)
    draw = functools.partial(_print_all, scope, output_format=output_format)
    configs, gone = several.wait(reader, configs, timeout, output_format, draw) if watch else (configs, [])
    if output_format == "json":
        deleted = [_as_deleted(each, _what_stayed(scope, each)) for each in gone]
        output.result_json([*(each.to_json() for each in configs), *deleted])
    else:
        draw(configs)
        for each in gone:
            _show_gone(each, _what_stayed(scope, each), output_format)
    for each in configs:
        tables.point_to_logs(each, each.nodes)
    results = {each.result for each in configs}
    if watch and None in results and "failed" not in results:
        late = [each.ref.key for each in configs if each.result is None]
        output.error(f"{lookup.some(late)} did not reach every node in time.")
    elif watch:
        tables.point_to_retries((each, node) for each in configs if each.result == "failed" for node in each.nodes)
    output.exit_with(bad_input=False, failed=watch and not results <= {"applied"})


def _show_all(scope: Scope, reader: Poller, output_format: str, watch: bool, timeout: timedelta | None) -> None:
    def read(_: object = None) -> list[ConfigStatus]:
        reader.refresh()
        return [reader.of(raw) for raw in lookup.configs(scope)]

    first = read()
    gaps.warn(first)
    if not first:
        output.note(lookup.absence(scope))
    if not watch:
        _print_all(scope, first, output_format)
        return
    with tables.Waiting("all configs", output_format) as waiting:
        for configs in poll.poll(first, read, timeout, waiting.warn):
            # The screen may not hold them all.
            is_live = live.is_possible(output_format)
            shown = sorted(configs, key=lambda each: _WATCH_ORDER.get(each.state, 1)) if is_live else configs
            gist = [(_row(each), tables.rollout_of(each)) for each in configs]
            waiting.show_all(configs, functools.partial(_print_all, scope, shown, output_format), gist)
    output.exit_with(bad_input=False, failed=any(each.result != "applied" for each in configs))


def _print_all(scope: Scope, configs: Sequence[ConfigStatus], output_format: str) -> None:
    if output_format == "json":
        output.result_json([each.to_json() for each in configs])
    elif configs:
        heads = ["NAMESPACE", "NAME", "TYPE", "STATE", "APPLIED", "FAILED", "WAITING", "UNREACHABLE"]
        start = 0 if scope.everywhere else 1
        tables.table(heads[start:], [_row(each)[start:] for each in configs], [each.state for each in configs])
        for each in configs:
            if news := tables.rollout_of(each):
                output.note(f"{each.ref.key}: rollout: {news}")
    if any(each.summary for each in configs):
        output.note("These are the controller's counts, which may lag. To read every node, add --all-nodes.")


def _row(config: ConfigStatus) -> list[str]:
    counts = config.counts
    applied = "?" if config.revision is None or not config.knows_entries else counts["applied"]
    matched = config.matched if config.knows_nodes else "?"
    others = [str(counts[state]) for state in ("failed", "waiting", "unreachable")]
    return [config.ref.namespace, config.ref.name, config.shown_type, config.state, f"{applied}/{matched}", *others]
