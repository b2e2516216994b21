"""Print the tables of docs/reference/scale.md."""

import concurrent.futures
import multiprocessing

import click

from tests.bench.__main__ import machine, show
from tests.bench.fleet import maintenance, trial

DEFAULT = ("reports:50", "reports:500", "reports:5000", "nodes:50", "nodes:100", "maintenance:500", "maintenance:5000")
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
MAINTENANCE_ROWS = {
    "Visits": lambda each: f"{each.visits}",
    "Most open at once": lambda each: f"{each.most_open}",
    "Controller's CPU seconds from its start to the first offer": lambda each: f"{each.cpu_to_start:.1f}",
    "Controller's CPU seconds for the visits": lambda each: f"{each.cpu_for_visits:.1f}",
    "Seconds for the visits": lambda each: f"{each.seconds:.1f}",
    "API writes a visit": lambda each: f"{each.writes / each.visits:.1f}",
    "Controller's peak MiB": lambda each: f"{each.controller_mib:.0f}",
}


def maintenance_targets(large, small):
    yield "Maintenance: CPU to the first offer, against 500 nodes", large.cpu_to_start / small.cpu_to_start, 12
    yield "Maintenance: CPU for the visits, against 500 nodes", large.cpu_for_visits / small.cpu_for_visits, 12
    yield "Maintenance: controller's MiB", large.controller_mib, 300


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
    if not all(
        mode in ("nodes", "reports", "maintenance") and nodes.isdecimal() and int(nodes) for mode, nodes in parsed
    ):
        raise click.BadParameter("Give a mode and a number of nodes, as in reports:500, nodes:50 or maintenance:500.")
    return [(mode, int(nodes)) for mode, nodes in parsed]


@click.command(help=f"Measure a change, a restart and maintenance. TRIALS defaults to {' '.join(DEFAULT)}.")
@click.argument("trials", nargs=-1, callback=parse)
@click.option("--watchers", type=click.IntRange(1), default=200, help="In reports mode past 500 nodes: how many watch.")
def main(trials, watchers):
    click.echo(f"{machine()}\n")
    found = {}
    for mode, nodes in trials:
        # A process of its own takes its thousands of threads with it.
        with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            job = (maintenance.measure, nodes) if mode == "maintenance" else (trial.measure, nodes, mode, watchers)
            found[mode, nodes] = pool.submit(*job).result()
        click.echo(found[mode, nodes], err=True)
    table(ROWS, {key: each for key, each in found.items() if key[0] != "maintenance"})
    table(MAINTENANCE_ROWS, {key: each for key, each in found.items() if key[0] == "maintenance"})
    for mode, judge in (("reports", targets), ("maintenance", maintenance_targets)):
        if {(mode, 5000), (mode, 500)} <= found.keys():
            click.echo("| At 5,000 nodes | Figure | Limit | Result |\n|---|---|---|---|")
            for name, figure, limit in judge(found[mode, 5000], found[mode, 500]):
                show([name, f"{figure:.3g}", f"{limit}", "met" if figure <= limit else "missed"])
            click.echo()


def table(rows, found):
    if found:
        show(["", *(f"{mode}, {nodes:,}" for mode, nodes in found)])
        show(["---"] * (len(found) + 1))
        for name, cell in rows.items():
            show([name, *map(cell, found.values())])
        click.echo()


if __name__ == "__main__":
    main()
