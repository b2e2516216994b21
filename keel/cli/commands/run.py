from datetime import timedelta

import click

from keel.cli import cluster, options, output, tables
from keel.cli.cluster import Target
from keel.errors import KeelError
from keel.fleet import lookup, requests
from keel.fleet.requests import RunRequest
from keel.fleet.status import model, poll
from keel.fleet.status.model import ConfigStatus, NodeStatus
from keel.fleet.status.poll import Poller


@click.command("run")
@click.argument("name", shell_complete=cluster.config_names)
@click.option(
    "--node", "nodes", metavar="NODE", multiple=True, shell_complete=cluster.node_names, help="Only here. Repeats."
)
@click.option("--wait", is_flag=True, help="Wait for each node's result, and exit with 1 if one has failed.")
@cluster.timeout
@options.config_namespace
@cluster.of_configs
@options.output_format
def command(
    name: str,
    nodes: tuple[str, ...],
    wait: bool,
    timeout: timedelta | None,
    config_namespace: str | None,
    target: Target,
    output_format: str,
) -> None:
    """Ask the matching nodes to run the NodeConfig NAME now.

    It is an ordinary run: a node that is already right changes and restarts nothing.
    """
    if timeout and not wait:
        raise click.UsageError("--timeout needs --wait.")
    scope = target.connect()
    reader = Poller(scope.client, config_namespace, every_node=True)
    config = reader.of(lookup.config(scope, name))
    if wait and not (config.knows_nodes or nodes):
        cause = f"{config.caveat} So" if config.caveat else "You may not list Nodes, so"
        message = f"{cause} it is not known which to wait for. Name them with --node."
        raise KeelError(reason="Forbidden", message=message)
    if wait and not config.knows_entries:
        message = "You may not list NodeReports, which hold the results. Ask for that right, or leave out --wait."
        raise KeelError(reason="Forbidden", message=message)
    request = requests.send(scope.client, reader, config, nodes)
    output.problems((), request.warnings)

    answers = _wait(reader, config, request, timeout, output_format) if wait else []
    if output_format == "json":
        results = {"results": [each.to_json() for each in answers]} if wait else {}
        sent = {"name": name, "namespace": config.ref.namespace, "requestedAt": request.token, "nodes": request.nodes}
        output.result_json(sent | results)
    elif wait:
        tables.nodes(answers)
    else:
        output.message(f"{config.ref.key} on {lookup.some(request.nodes) or 'every matching node'}", label="requested")
    tables.point_to_logs(config, answers)
    tables.point_to_maintenance(config, answers)
    if model.count(answers)["waiting"]:
        output.error("Not every node answered in time. The request still stands.")
    output.exit_with(bad_input=False, failed=any(each.state not in ("applied", "drifted") for each in answers))


def _wait(
    reader: Poller, config: ConfigStatus, request: RunRequest, timeout: timedelta | None, output_format: str
) -> list[NodeStatus]:
    reader.follow(request.nodes)
    with tables.Waiting(config.ref.key, output_format) as waiting:
        for latest in poll.poll(reader.again(config), reader.again, timeout, waiting.warn):
            answers = requests.answers(request, latest)
            waiting.show(answers, latest)
            if not model.count(answers)["waiting"]:
                break
    return answers
