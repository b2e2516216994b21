from pathlib import Path

import click

from keel.cli import cluster, inputs, options, output, yaml_text
from keel.cli.cluster import Target
from keel.fleet import facts as fleet_facts


@click.command("facts")
@click.option("--root", type=options.DIRECTORY, metavar="DIR", help="A host's root, such as /.")
@click.option("--node", metavar="NODE", shell_complete=cluster.node_names, help="A node of the cluster.")
@cluster.of_install
@options.output_format
def command(root: Path | None, node: str | None, target: Target, output_format: str) -> None:
    """Print a host's or a node's facts, in the form that --facts-file reads.

    With --root, facts that only a cluster knows, such as labels and addresses, are empty. With --node, those that only
    the host knows come from its agent's log, and a note names any that are missing.
    """
    if node is not None and root is None:
        facts, notes = fleet_facts.of_node(target.connect(), node)
        for note in notes:
            output.note(note)
    elif root is not None and node is None:
        facts = inputs.read_facts(None, root)
    else:
        raise click.UsageError("Give either --root or --node.")
    if output_format == "json":
        output.result_json(facts.to_json())
    else:
        output.result(yaml_text.of([facts.to_json()]))
