import functools
from collections.abc import Iterable
from datetime import timedelta

import click

from keel.cli import cluster, live, maintenance_text, options, output
from keel.cli.cluster import Target
from keel.errors import KeelError
from keel.fleet.lookup import Scope
from keel.fleet.maintenance import overview, reading, waiver
from keel.fleet.maintenance.model import Overview
from keel.fleet.status import poll


# Not a group: there, a --context before the word "now" would not reach the subcommand.
@click.command("maintenance")
@click.argument("action", metavar="[now", required=False, shell_complete=lambda *_: ["now"])
@click.argument("node", metavar="NODE]", required=False, shell_complete=cluster.node_names)
@click.option("-w", "--watch", is_flag=True, help="Show changes as they come.")
@click.option("--all-nodes", is_flag=True, help="Show each node by itself, and leave none out.")
@click.option(
    "--timeout",
    type=options.DURATION,
    help="Stop watching after this long, and exit with 1 if a node is in maintenance or waits. By default, never.",
)
@options.config_namespace
@cluster.of_maintenance
@options.output_format
def command(
    action: str | None,
    node: str | None,
    watch: bool,
    all_nodes: bool,
    timeout: timedelta | None,
    config_namespace: str | None,
    target: Target,
    output_format: str,
) -> None:
    """Show which nodes are in maintenance, and why the others wait.

    It shows each node's stage, configs and obstacle, the budgets and who fills them, and the next window.

    `keel maintenance now NODE` lets that node go once outside its window, during the wait after a failed drain, or
    under someone else's cordon. It never waives a budget, a rollout or a PodDisruptionBudget.
    """
    if action not in (None, "now"):
        raise click.UsageError(f"The only argument is now NODE, not {action!r}. To see every node, add --all-nodes.")
    if action and node is None:
        raise click.UsageError(f"Name the node: {cluster.program()} maintenance now NODE")
    if action and (watch or all_nodes or timeout):
        raise click.UsageError("now takes none of --watch, --all-nodes and --timeout.")
    if timeout and not watch:
        raise click.UsageError("--timeout needs --watch.")
    scope = target.connect()
    if node is not None:
        _go_now(scope, node, config_namespace, output_format)
        return

    def read(_: object = None) -> Overview:
        return overview.of(reading.read(scope, config_namespace))

    latest = first = read()
    output.problems((), first.gaps)
    if watch and live.is_possible(output_format):
        with live.View() as view:
            for latest in poll.poll(first, read, timeout, view.warn):
                view.show(functools.partial(maintenance_text.overview, latest, all_nodes=all_nodes))
    else:
        readings = poll.poll(first, read, timeout, output.warning) if watch else [first]
        latest = _print_each(readings, output_format, all_nodes=all_nodes)
    output.exit_with(bad_input=False, failed=watch and bool(latest.nodes))


def _print_each(readings: Iterable[Overview], output_format: str, *, all_nodes: bool) -> Overview:
    """Print those that differ from the one before, and return the last."""
    shown = None
    for latest in readings:
        if (news := latest.to_json()) == shown:
            continue
        if output_format == "json":
            output.result_json(news)
        else:
            if shown:
                output.result("\n---")
            maintenance_text.overview(latest, all_nodes=all_nodes)
        shown = news
    return latest


def _go_now(scope: Scope, node: str, config_namespace: str | None, output_format: str) -> None:
    token, state = waiver.send(scope.client, node), None
    try:
        after = overview.of(reading.read(scope, config_namespace))
    except KeelError as error:
        warnings = [f"The request stands, but it is not known whether {node} can go. {error.message}"]
    else:
        state, warnings = after.of_node(node), [*after.gaps, *waiver.warnings(node, after)]
    if output_format == "json":
        output.result_json({"name": node, "requestedAt": token, "state": state and state.to_json()})
    else:
        output.result(f"maintenance of {node}", label="requested")
        maintenance_text.paragraph(waiver.SCOPE)
    output.problems((), warnings)
