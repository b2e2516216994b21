from datetime import timedelta
from pathlib import Path

import click

from keel.api.v1.history import NodeConfigRevisionSpec
from keel.cli import cluster, history_text, options, output, revisions, tables
from keel.cli.cluster import Target
from keel.errors import KeelError
from keel.fleet import history, node_history
from keel.fleet.history import History
from keel.kube.resources import Object
from keel.state import directory
from keel.state import history as stored


@click.command("history")
@click.argument("name", required=False, shell_complete=cluster.config_names)
@click.option(
    "--revision",
    "number",
    metavar="N",
    type=click.IntRange(min=1),
    shell_complete=cluster.revision_numbers,
    help="Show how this revision differs from the one listed before it.",
)
@click.option("--node", metavar="NODE", shell_complete=cluster.node_names, help="Ask this node what Keel has changed.")
@click.option("--root", type=options.DIRECTORY, metavar="DIR", help="Read the same from a host's root, such as /.")
@click.option("--state-dir", type=options.DIRECTORY, metavar="DIR", help="With --root, if Keel was given one.")
@click.option("--since", type=options.DURATION, help="With --node or --root, only the changes of this long, as in 24h.")
@options.time_span("--timeout", "30s", help="How long to wait for the node's answer.")
@cluster.of_configs
@options.output_format
def command(
    name: str | None,
    number: int | None,
    node: str | None,
    root: Path | None,
    state_dir: Path | None,
    since: timedelta | None,
    timeout: timedelta,
    target: Target,
    output_format: str,
) -> None:
    """List the last ten revisions of the NodeConfig NAME, or what Keel has changed on a node.

    Each revision has its number, its time, the field manager that wrote it, and whether it became Ready.

    --node and --root list that host's changes, the oldest first: paths, package versions, restarts, reboots, rollbacks
    and reverts. NAME narrows them to one config, and -n to one namespace. --node needs the rights of keel plan.
    """
    if node is not None and root:
        raise click.UsageError("Give either --node or --root.")
    if state_dir and not root:
        raise click.UsageError("--state-dir needs --root.")
    if node is None and root is None:
        if name is None:
            raise click.UsageError("Give a NAME, --node or --root.")
        if since:
            raise click.UsageError("--since needs --node or --root.")
        _show_revisions(name, number, target, output_format)
        return
    if number:
        raise click.UsageError("--revision cannot go with --node or --root.")
    namespace = None if target.everywhere else target.namespace
    if root:
        home = directory.directory(root.resolve(), state_dir)
        found, where = stored.parse(stored.lines(home)), f"in {home}"
    else:
        found, where = _ask(str(node), target, timeout), f"on {node}"
    history_text.show(found, where, output_format, name=name, namespace=namespace, since=since)


def _ask(node: str, target: Target, timeout: timedelta) -> stored.History:
    scope = target.connect()
    namespace = target.namespace or node_history.namespace_to_ask_in(scope)
    try:
        everywhere = target.everywhere or not target.namespace
        return node_history.ask(scope.client, node, namespace, timeout, output.warning, everywhere=everywhere)
    except KeelError as error:
        if error.reason != node_history.NO_ANSWER:
            raise
        output.error(error.message)
        raise click.exceptions.Exit(output.ExitCode.FAILED) from error


def _show_revisions(name: str, number: int | None, target: Target, output_format: str) -> None:
    found = history.read(target.connect(), name)
    chosen = found.numbered(number) if number else None
    if found.caveat:
        output.warning(found.caveat)
    if chosen:
        diff = revisions.diff(found.before(chosen), chosen)
        if output_format == "json":
            output.result_json([_to_json(found, chosen) | {"spec": chosen.config_spec, "diff": diff}])
        else:
            output.diff(diff)
    elif output_format == "json":
        output.result_json([_to_json(found, each) for each in found.revisions])
    elif found.revisions:
        rows = [_row(found, each) for each in found.revisions]
        states = ["applied" if each.has_been_ready else "waiting" for each in found.revisions]
        tables.table(["REVISION", "TIME", "MANAGER", "READY"], rows, states)


def _time(revision: NodeConfigRevisionSpec) -> str:
    return str(revision.model_dump(mode="json", include={"time"})["time"])


def _row(found: History, revision: NodeConfigRevisionSpec) -> list[str]:
    number = f"{revision.number} (current)" if found.is_current(revision) else str(revision.number)
    ready = "yes" if revision.ready else "earlier" if revision.ready_earlier else "no"
    return [number, _time(revision), revision.manager or "-", ready]


def _to_json(found: History, revision: NodeConfigRevisionSpec) -> Object:
    return {
        "revision": revision.number,
        "time": _time(revision),
        "manager": revision.manager or None,
        "ready": revision.ready,
        "readyEarlier": revision.ready_earlier,
        "current": found.is_current(revision),
    }
