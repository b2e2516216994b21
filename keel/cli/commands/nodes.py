import click

from keel.cli import cluster, importing, node_views, options, output, selection
from keel.cli.cluster import Target
from keel.fleet import lookup
from keel.fleet.status import by_node


@click.command("nodes")
@selection.selector_option("Only the Nodes that have these labels, as in pool=gpu.")
@options.config_namespace
@cluster.of_nodes
@options.output_format
def command(selector: str | None, config_namespace: str | None, target: Target, output_format: str) -> None:
    """Show how each node is doing with its NodeConfigs, worst first.

    A node has the state of its worst config, and the message names that config. For all of them, use status --node.
    """
    selector = selection.checked(selector)
    scope = selection.widest(target)
    with importing.without_collection():  # A large cluster's entries are millions of objects, and none is garbage.
        found = by_node.of_nodes(scope.client, lookup.configs(scope), config_namespace, selector)
    node_views.show_nodes(found, output_format)
    if not found.nodes:
        output.note(f'No Node matches "{selector}".' if selector else "No Node was found.")
