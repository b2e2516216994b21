import dataclasses

import click

from keel.cli import cluster, options, output
from keel.cli.cluster import Target
from keel.fleet import failures, lookup
from keel.fleet.status import model
from keel.kube import resources


@click.command("logs")
@click.argument("name", shell_complete=cluster.config_names)
@click.option("--node", metavar="NODE", required=True, shell_complete=cluster.node_names, help="The node to ask.")
@cluster.of_configs
@options.output_format
def command(name: str, node: str, target: Target, output_format: str) -> None:
    """Print a node's last failure of the NodeConfig NAME in full.

    It comes from the log of that node's agent. If that is gone or closed to you, you get the line in the status.
    """
    scope = target.connect()
    config = lookup.config(scope, name)
    key = resources.key_of(config)
    failure, notes = failures.last(scope.client, config, node)
    for note in notes:
        output.note(note)
    if output_format == "json":
        found = failure and dataclasses.asdict(failure) | {"time": model.timestamp(failure.time)}
        output.result_json({"name": name, "namespace": config["metadata"]["namespace"], "node": node, "failure": found})
    elif failure is None:
        output.message(f"No failure of {key} is known on {node}.")
    else:
        when = f" at {model.timestamp(failure.time)}" if failure.time else ""
        output.message(f"{key} on {node}{when}: {failure.reason}", label="failed", colour="red")
        output.message(failure.message)
        if failure.detail.strip() not in failure.message:
            output.result(f"\n{failure.detail.rstrip()}")
