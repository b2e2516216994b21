from collections import Counter

import click

from keel.cli import cluster, options, output
from keel.cli.cluster import Target
from keel.fleet.doctor import checks

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red", "unchecked": "cyan"}


@click.command("doctor")
@cluster.of_install
@options.output_format
def command(target: Target, output_format: str) -> None:
    """Name what is wrong with Keel's install, and how to fix it.

    It changes nothing. It exits with 1 if there is a problem, or else with 2 if a check could not be made. A warning is
    for what may be meant, such as a paused node, and leaves the exit code alone.
    """
    found = []
    for check, finding in checks.run(target.connect()):
        found.append({"check": check, **finding.to_json()})
        if output_format == "text":
            output.result(f"{check:11} {finding.message}", label=f"{finding.level:9}", colour=_COLOURS[finding.level])
            if finding.fix:
                output.result(f"{'':21} {finding.fix}")
    levels = Counter(each["level"] for each in found)
    if output_format == "json":
        output.result_json(found)
    else:
        output.result("\n" + ", ".join(f"{level}: {levels[level]}" for level in _COLOURS))
    output.exit_with(bad_input=bool(levels["unchecked"] and not levels["problem"]), failed=bool(levels["problem"]))
