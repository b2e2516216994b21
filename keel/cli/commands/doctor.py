import itertools
from collections import Counter
from collections.abc import Sequence

import click

from keel.cli import cluster, options, output, tables
from keel.cli.cluster import Target
from keel.cli.progress import ProgressLine
from keel.fleet.doctor import checks, findings
from keel.fleet.doctor.findings import Finding

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red", "unchecked": "cyan"}
_GRAVEST_FIRST = ("problem", "warning", "unchecked", "ok")


@click.command("doctor")
@click.option("-v", "--verbose", is_flag=True, help="Show each missing CRD and policy, and each check that passed.")
@cluster.of_install
@options.output_format
def command(verbose: bool, target: Target, output_format: str) -> None:
    """Name what is wrong with Keel's install, and how to fix it.

    It changes nothing. It exits with 1 if there is a problem, or else with 2 if a check could not be made. A warning is
    for what may be meant, such as a paused node, and leaves the exit code alone.
    """
    scope, progress = target.connect(), ProgressLine()
    try:
        progress.show("Checking the install")
        found = list(checks.run(scope))
    finally:
        progress.clear()
    levels: Counter[str] = Counter(finding.level for _, finding in found)
    ordered = sorted(found, key=lambda each: _GRAVEST_FIRST.index(each[1].level))
    if output_format == "json":
        output.result_json([{"check": check, **finding.to_json()} for check, finding in found])
    elif output.width():
        _for_a_terminal(ordered if verbose else findings.summed_up(ordered), verbose=verbose)
    else:
        shown = ordered if verbose else findings.summed_up(ordered, only="crd")
        for check, finding in shown:
            output.result(f"{check:11} {finding.message}", label=f"{finding.level:9}")
            if finding.fix:
                output.result(f"{'':21} {finding.fix}")
        counts = Counter[str](finding.level for _, finding in shown)
        output.result("\n" + ", ".join(f"{level}: {counts[level]}" for level in _COLOURS))
    output.exit_with(bad_input=bool(levels["unchecked"] and not levels["problem"]), failed=bool(levels["problem"]))


def _for_a_terminal(found: Sequence[tuple[str, Finding]], *, verbose: bool) -> None:
    levels = Counter(finding.level for _, finding in found)
    shared: dict[Finding, list[str]] = {}
    for check, finding in found:
        shared.setdefault(finding, []).append(check)
    for (finding, names), following in itertools.zip_longest(shared.items(), list(shared)[1:]):
        shares_its_fix = bool(finding.fix and following and following.fix == finding.fix)
        if finding.level != "ok" or verbose:
            label = f"{finding.level} ({', '.join(names)}):" if not names[3:] else f"{finding.level}:"
            ending = f" This affects the checks {', '.join(names)}." if names[3:] else ""
            output.message(finding.message + ending, label=label, colour=_COLOURS[finding.level])
            if finding.fix and not shares_its_fix:
                output.message(finding.fix, label="fix:", indent="    ")
        if finding.level != "ok" and not shares_its_fix:
            output.result("")
    faulty = {check for check, finding in found if finding.level != "ok"}
    if not verbose and (passed := dict.fromkeys(check for check, _ in found if check not in faulty)):
        output.message(", ".join(passed), label="ok:", colour="green")
    counts = [tables.count(levels["problem"], "problem"), tables.count(levels["warning"], "warning")]
    counts += [f"{levels['unchecked']} not checked"] if levels["unchecked"] else []
    output.message(f"{', '.join(counts)}." if faulty else "No problems.")
