import dataclasses
import functools
from collections.abc import Sequence
from datetime import timedelta

import click

from keel.cli import cluster, live, options, output, tables
from keel.cli.cluster import Target
from keel.errors import KeelError
from keel.fleet import lookup, remains
from keel.fleet.lookup import Scope
from keel.fleet.status import poll
from keel.fleet.status.model import ConfigStatus
from keel.fleet.status.poll import Poller


@click.command("status")
@click.argument("name", required=False, shell_complete=cluster.config_names)
@click.option("-w", "--watch", is_flag=True, help="With NAME, wait for the result. Without, show changes as they come.")
@click.option("--all-nodes", is_flag=True, help="Read every node, even in a cluster so large that a sample is shown.")
@cluster.timeout
@options.config_namespace
@cluster.of_configs
@options.output_format
def command(
    name: str | None,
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
    """
    if timeout and not watch:
        raise click.UsageError("--timeout needs --watch.")
    scope = target.connect()
    reader = Poller(scope.client, config_namespace, every_node=all_nodes)
    if name is None:
        _show_all(scope, reader, output_format, watch, timeout)
        return
    config = reader.of(lookup.config(scope, name))
    _warn_of_gaps([config])
    if watch:
        config, is_gone = _wait(reader, config, timeout, output_format)
        if is_gone:
            _show_gone(config, _what_stayed(scope, config), output_format)
            return
    _show_one(config, output_format)
    if watch and config.result is None:
        output.error(f"{config.ref.key} did not reach every node in time.")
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


def _show_gone(config: ConfigStatus, stayed: dict[str, str], output_format: str) -> None:
    if output_format == "json":
        nothing = dataclasses.replace(config, nodes=(), rollout=None, reverting=False)
        output.result_json(nothing.to_json() | {"state": "deleted", "stayed": stayed})
    else:
        output.result(f"{config.ref.key} ({config.type}) is gone.")
    for message in dict.fromkeys(stayed.values()):
        nodes = [name for name, said in stayed.items() if said == message]
        output.warning(f"Not all was reverted on {lookup.some(nodes)}. {message}")


def _show_one(config: ConfigStatus, output_format: str) -> None:
    if output_format == "json":
        output.result_json(config.to_json())
    else:
        marks = ", suspended" * config.suspended + ", reverting" * config.reverting
        output.message(f"{config.ref.key} ({config.type}{marks}): {tables.tally(config)}")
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


def _show_all(scope: Scope, reader: Poller, output_format: str, watch: bool, timeout: timedelta | None) -> None:
    def read(_: object = None) -> list[ConfigStatus]:
        reader.refresh()
        return [reader.of(raw) for raw in lookup.configs(scope)]

    first = read()
    _warn_of_gaps(first)
    if not first:
        output.note(lookup.absence(scope))
    if not watch:
        _print_all(scope, first, output_format)
        return
    with tables.Waiting("all configs", output_format) as waiting:
        for configs in poll.poll(first, read, timeout, waiting.warn):
            # The screen may not hold them all.
            is_live = live.is_possible(output_format)
            shown = sorted(configs, key=lambda each: each.state == "applied") if is_live else configs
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
    return [config.ref.namespace, config.ref.name, config.type, config.state, f"{applied}/{matched}", *others]


def _warn_of_gaps(configs: Sequence[ConfigStatus]) -> None:
    if any(not (each.knows_nodes or each.caveat) for each in configs):
        output.warning("You may not list Nodes. Those that have reported are shown, even if they no longer match.")
    if any(not each.knows_entries for each in configs):
        output.warning("You may not list NodeReports, so only the controller's summary of this revision can be shown.")
    for caveat in sorted({each.caveat for each in configs} - {""}):
        output.warning(f"{caveat} Results are known only once the controller has judged the present spec.")
    if unknown := [each.ref.key for each in configs if each.revision is None and not each.caveat]:
        output.warning(f"You may not list ConfigMaps, so results may be out of date for {lookup.some(unknown)}.")
