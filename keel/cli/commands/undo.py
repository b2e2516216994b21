import sys

import click

from keel.cli import cluster, output, revisions
from keel.cli.cluster import Target
from keel.fleet import history
from keel.fleet.undo import Undo


@click.command("undo")
@click.argument("name", shell_complete=cluster.config_names)
@click.option(
    "--to",
    "number",
    metavar="N",
    type=click.IntRange(min=1),
    shell_complete=cluster.revision_numbers,
    help="The revision to put back. Defaults to the newest earlier one that became Ready.",
)
@click.option("-y", "--yes", is_flag=True, help="Do not ask. Needed when there is no terminal.")
@cluster.of_configs
def command(name: str, number: int | None, yes: bool, target: Target) -> None:
    """Put back an earlier spec of the NodeConfig NAME.

    It shows the diff and asks. The nodes then take it like any edit, under the current rollout. Only the spec comes
    back: not a ConfigMap's or Secret's earlier data, a KeelConfig, or an added role's files.
    """
    scope = target.connect()
    found = history.read(scope, name)
    undo = Undo(found, found.numbered(number) if number else found.last_ready())
    if found.is_current(undo.to):
        output.message(f"{found.ref.key} already has the spec of revision {undo.to.number}", label="unchanged")
        return
    undo.check(scope.client)
    output.diff(revisions.diff(found.config["spec"], undo.to))
    output.problems((), filter(None, [found.caveat, *undo.warnings()]))
    if not yes and not _agrees(f"Put back revision {undo.to.number} of {found.ref.key}?"):
        output.error("Nothing was undone.")
        output.exit_with(bad_input=False, failed=True)
    undo.carry_out(scope.client)
    output.message(f"{found.ref.key} has the spec of revision {undo.to.number}", label="undone")
    output.note(f"Follow the nodes with: {cluster.program()} status {name} -n {found.ref.namespace} --watch")


def _agrees(question: str) -> bool:
    if not (sys.stdin and sys.stdin.isatty()):
        raise click.UsageError("There is no terminal to ask on, so nothing was undone. Add --yes.")
    return click.confirm(question, err=True)
