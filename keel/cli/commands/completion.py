import click
from click import shell_completion

from keel.cli import output

_SHELLS = {
    "bash": shell_completion.BashComplete,
    "zsh": shell_completion.ZshComplete,
    "fish": shell_completion.FishComplete,
}


@click.command("completion")
@click.argument("shell", type=click.Choice(list(_SHELLS)), metavar="SHELL")
@click.pass_context
def command(ctx: click.Context, shell: str) -> None:
    """Print the script that completes keel in bash, zsh or fish.

    Load it from the shell's start-up file: `source <(keel completion bash)`, the same for zsh, or
    `keel completion fish | source`. It completes the names of NodeConfigs, nodes and namespaces too.
    """
    output.result(_SHELLS[shell](ctx.find_root().command, {}, "keel", "_KEEL_COMPLETE").source())
