"""Print the table of docs/reference/performance.md."""

import contextlib
import os
import platform
import re
import time
from pathlib import Path

import click

from tests.bed import tools as bed_tools
from tests.bed.janitor import Janitor
from tests.bench import measure, rows, tools
from tests.bench.files import BenchError

ROWS = rows.DEFAULT | rows.SLOW


def machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, {memory:.0f} GiB, "
        f"Python {platform.python_version()}, load {os.getloadavg()[0]:.1f} at the start"
    )


def version(measured, kind):
    if reason := kind.missing():
        return f"{kind.name} is missing: {reason}"
    return f"{kind.name} {re.search(r'[0-9][0-9.]+', measured.tool(kind).version())[0]}"


def show(cells):
    click.echo(f"| {' | '.join(cells)} |")


@click.command(help=f"Measure Keel beside its peers. ROWS defaults to all but {' and '.join(rows.SLOW)}.")
@click.argument("names", nargs=-1, type=click.Choice(list(ROWS)))
@click.option("--repeats", type=click.IntRange(1), default=3, show_default=True, help="Timings for each median.")
@click.option(
    "--slow-repeats",
    type=click.IntRange(1),
    default=1,
    show_default=True,
    help="The same, for work that takes many runs or tasks of Ansible.",
)
def main(names, repeats, slow_repeats):
    for name in [name for name in os.environ if name.startswith(("KEEL_", "ANSIBLE_"))]:
        del os.environ[name]  # The defaults are what is measured.
    started, hardware, table = time.monotonic(), machine(), []
    with Janitor() as janitor, contextlib.ExitStack() as stack:
        measured = measure.Measurements(stack, janitor.directory(), repeats, slow_repeats)
        try:
            versions = [version(measured, kind) for kind in (tools.Keel, *tools.PEERS)]
            for name in names or rows.DEFAULT:
                table += ROWS[name](measured)
        except BenchError as error:
            raise click.ClickException(str(error)) from error
        except bed_tools.MissingError as error:
            raise click.ClickException(f"The agent's rows need {error}.") from error
        finally:  # What was measured before a fault is still worth having.
            click.echo()
            for cells in ([each.capitalize() for each in rows.Row._fields], ["---"] * len(rows.Row._fields), *table):
                show(cells)
    click.echo(f"\n{hardware}.\n{'; '.join(versions)}.")
    click.echo(f"Medians of {repeats}, or of {slow_repeats} for many runs or tasks of Ansible.", nl=False)
    click.echo(f" The run took {time.monotonic() - started:.0f} s.")


if __name__ == "__main__":
    main(prog_name="python -m tests.bench")
