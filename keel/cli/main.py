"""The `keel` command: finding a subcommand, and turning faults into one line and an exit code."""

import ast
import importlib
import io
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NoReturn

import click
from click.shell_completion import CompletionItem

import keel
from keel import errors, terminal
from keel.cli import importing, layout, output
from keel.cli.output import ExitCode
from keel.errors import KeelError

# Each module there has a click command named `command`. Its name has - for the module's _.
_SOURCES = {path.stem.replace("_", "-"): path for path in Path(__file__).with_name("commands").glob("[a-z]*.py")}
COMMANDS = sorted(_SOURCES)


class _Help(click.HelpFormatter):
    """Breaks no line at a hyphen, since that would cut a flag in two."""

    _HYPHEN = "\N{NON-BREAKING HYPHEN}"

    def write_text(self, text: str) -> None:
        super().write_text(text.replace("-", self._HYPHEN))

    def write_dl(self, rows: Iterable[tuple[str, str]], *args: Any, **kwargs: Any) -> None:
        super().write_dl([(term, text.replace("-", self._HYPHEN)) for term, text in rows], *args, **kwargs)

    def getvalue(self) -> str:
        return super().getvalue().replace(self._HYPHEN, "-")


class _LazyGroup(click.Group):
    """Imports a command only when it is chosen, since Ansible and the Kubernetes client are slow to load."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            if ctx.resilient_parsing or cmd_name.startswith("-"):
                return None
            ctx.fail(f'There is no command "{cmd_name}". {errors.suggestion(cmd_name, COMMANDS)}')
        with importing.without_collection():
            command: click.Command = importlib.import_module(f"keel.cli.commands.{_SOURCES[cmd_name].stem}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, _summary(name)) for name in COMMANDS])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        commands = [CompletionItem(name, help=_summary(name)) for name in COMMANDS if name.startswith(incomplete)]
        return commands + click.Command.shell_complete(self, ctx, incomplete)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # Caught here because click would exit with 1, which means that a run failed.
            _leave_closed_pipe()


def _summary(name: str) -> str:
    """Return the first line of a command's help, from its source: importing every command takes seconds."""
    module = ast.parse(_SOURCES[name].read_bytes())
    function = next(each for each in module.body if isinstance(each, ast.FunctionDef) and each.name == "command")
    return (ast.get_docstring(function) or "").partition("\n")[0]


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(keel.__version__, message="keel %(version)s")
def group() -> None:
    """Keep Kubernetes nodes as their NodeConfigs say."""


def main(program: str = "keel") -> NoReturn:
    """Run the command line and exit."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A result is shown even where the locale lacks its letters.
    click.Context.formatter_class = _Help
    try:
        code = group.main(prog_name=program, standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        code = error.exit_code
    except click.ClickException as error:
        _show_usage_error(error)
        code = error.exit_code
    except KeelError as error:
        # A run's fault is a result, so one that gets here kept the command from starting its work.
        output.error(error.message)
        code = ExitCode.BAD_INPUT
    except (click.Abort, KeyboardInterrupt):
        output.error("Interrupted.")
        code = ExitCode.INTERRUPTED
    sys.exit(int(code or ExitCode.DONE))


def _show_usage_error(error: click.ClickException) -> None:
    context = error.ctx if isinstance(error, click.UsageError) else None
    if isinstance(error, click.NoSuchOption) and context:  # click offers names that share only a few letters.
        params = context.command.get_params(context)
        known = {name.lstrip("-"): name for each in params for name in each.opts if name.startswith("--")}
        near = errors.nearest(error.option_name.lstrip("-"), known)
        error = click.NoSuchOption(error.option_name, possibilities=[known[near]] if near else None)
    message = terminal.printable(error.format_message())
    if sys.stderr.isatty() and "\n" not in message:
        lines = layout.wrap(message, output.size(sys.stderr).columns, "Error: ", " " * len("Error: "))
        message = "\n".join(lines).removeprefix("Error: ")
    click.UsageError(message, context).show()


def _leave_closed_pipe() -> NoReturn:
    # Python flushes both streams as it exits, and would report the closed pipe again.
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, sys.stdout.fileno())
    os.dup2(nowhere, sys.stderr.fileno())
    sys.exit(ExitCode.PIPE_CLOSED)
