import click

from keel.api.v1.history import NodeConfigRevisionSpec
from keel.cli import cluster, options, output, revisions, tables
from keel.cli.cluster import Target
from keel.fleet import history
from keel.fleet.history import History
from keel.kube.resources import Object


@click.command("history")
@click.argument("name", shell_complete=cluster.config_names)
@click.option(
    "--revision",
    "number",
    metavar="N",
    type=click.IntRange(min=1),
    shell_complete=cluster.revision_numbers,
    help="Show how this revision differs from the one listed before it.",
)
@cluster.of_configs
@options.output_format
def command(name: str, number: int | None, target: Target, output_format: str) -> None:
    """List the last ten revisions of the NodeConfig NAME.

    Each has its number, its time, the field manager that wrote it, and whether it became Ready.
    """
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
