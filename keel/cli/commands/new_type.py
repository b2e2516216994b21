import shlex
import sys
from pathlib import Path

import click

from keel.cli import options, output
from keel.scaffold import role


@click.command("new-type")
@click.argument("name")
@click.option(
    "--directory",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    default="roles",
    show_default=True,
    help="The directory of roles to write it in. It is made if need be.",
)
@options.output_format
def command(name: str, directory: Path, output_format: str) -> None:
    """Write the role for a new type called NAME.

    It works at once, and has an argument spec, an example NodeConfig and a molecule scenario. Nothing is overwritten.
    """
    written = role.write(name, directory)
    example = written / "example.yaml"
    if output_format == "json":
        output.result_json({"name": name, "role": str(written), "example": str(example)})
        return
    output.message(f"Wrote {written}. Its work is in tasks/main.yml, and its params in meta/argument_specs.yml. Try:\n")
    roles = f"--roles-path {_word(directory)}"
    output.command(f"keel types {name} {roles}", sys.stdout)
    output.command(f'keel apply -f {_word(example)} {roles} --root "$(mktemp -d)" --diff', sys.stdout)
    output.command(f"(cd {_word(written)} && molecule test)", sys.stdout)


def _word(path: Path) -> str:
    return shlex.quote(f"./{path}" if str(path).startswith("-") else str(path))
