"""Print the tables of docs/scale.md."""

import concurrent.futures
import multiprocessing

import click

from tests.bench.__main__ import machine, show
from tests.bench.fleet import trial

DEFAULT = ("reports:50", "reports:500", "reports:5000", "nodes:50", "nodes:100")
ROWS = {
    "Agents with watches of their own": lambda each: f"{each.watchers}",
    "API writes a node for one change": lambda each: f"{each.writes / each.nodes:.3f}",
    "KB sent to one agent for one change": lambda each: f"{each.bytes_an_agent / 1000:.1f}",
    "MB sent to all agents (derived)": lambda each: f"{each.bytes_an_agent * each.nodes / 1e6:.1f}",
    "API server's CPU seconds for one change": lambda each: f"{each.server_cpu_seconds:.1f}",
    "Seconds from the edit to Ready": lambda each: f"{each.seconds:.1f}",
    "Seconds from the last result to Ready": lambda each: f"{each.seconds_after_last_write:.1f}",
    "Controller's peak MiB": lambda each: f"{each.controller_mib:.0f}",
    "Seconds for `keel status`": lambda each: f"{each.status_seconds:.1f}",
    "Seconds for `keel status NAME`": lambda each: f"{each.status_of_one_seconds:.1f}",
    "Restart: API writes": lambda each: f"{each.restart_writes}",
    "Restart: seconds until all have run": lambda each: f"{each.restart_seconds:.1f}",
    "Restart: most starts in a second": lambda each: f"{each.most_starts}",
    "Restart: requests an agent": lambda each: f"{each.requests_a_start:.0f}",
    "Restart: KB sent to one agent": lambda each: f"{each.restart_bytes_an_agent / 1000:.0f}",
    "Load before the trial": lambda each: f"{each.load:.1f}",
}


def targets(large, small):
    """Yield each target's name, figure and limit."""
    yield "API writes a node", large.writes / large.nodes, 1.1
    yield "KB to one agent", large.bytes_an_agent / 1000, 50
    yield "Bytes to one agent, against 500 nodes", large.bytes_an_agent / small.bytes_an_agent, 2
    yield "Seconds from the last report to Ready", large.seconds_after_last_write, 5
    yield "Controller's MiB", large.controller_mib, 300
    yield "Seconds for `keel status`", large.status_seconds, 3
    yield "Seconds for `keel status NAME`", large.status_of_one_seconds, 3
    yield "Time, against 500 nodes", large.seconds / small.seconds, 12
    yield "Bytes to all agents, against 500 nodes", 10 * large.bytes_an_agent / small.bytes_an_agent, 12
    yield "Writes when all agents restart", large.restart_writes, 0


def parse(_context, _parameter, trials):
    parsed = [each.partition(":")[::2] for each in trials or DEFAULT]
    if not all(mode in ("nodes", "reports") and nodes.isdecimal() and int(nodes) for mode, nodes in parsed):
        raise click.BadParameter("Give a mode and a number of nodes, as in reports:500 or nodes:50.")
    return [(mode, int(nodes)) for mode, nodes in parsed]


@click.command(help=f"Measure one change, and a restart of all agents. TRIALS defaults to {' '.join(DEFAULT)}.")
@click.argument("trials", nargs=-1, callback=parse)
@click.option("--watchers", type=click.IntRange(1), default=200, help="In reports mode past 500 nodes: how many watch.")
def main(trials, watchers):
    click.echo(f"{machine()}\n")
    found = {}
    for mode, nodes in trials:
        # A process of its own takes its thousands of threads with it.
        with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            found[mode, nodes] = pool.submit(trial.measure, nodes, mode, watchers).result()
        click.echo(found[mode, nodes], err=True)
    show(["", *(f"{mode}, {nodes:,}" for mode, nodes in found)])
    show(["---"] * (len(found) + 1))
    for name, cell in ROWS.items():
        show([name, *map(cell, found.values())])
    if {("reports", 5000), ("reports", 500)} <= found.keys():
        click.echo("\n| At 5,000 nodes | Figure | Limit | Result |\n|---|---|---|---|")
        for name, figure, limit in targets(found["reports", 5000], found["reports", 500]):
            show([name, f"{figure:.3g}", f"{limit}", "met" if figure <= limit else "missed"])


if __name__ == "__main__":
    main()
