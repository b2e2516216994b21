"""A plan, for a terminal or a log."""

from keel.cli import maintenance_text, output
from keel.fleet import lookup
from keel.fleet.preview import report
from keel.fleet.preview.report import Report
from keel.fleet.preview.summary import Group

_COLOURS = {"failed": "red", "changed": "yellow", "drifted": "yellow", "unchanged": "green"}
_COLOURS |= {"unknown": "magenta", "waiting": "magenta", "released": "cyan", "skipped": "cyan"}


def show(plan: Report) -> None:
    for line in plan.totals():
        output.message(line)
    for forecast, groups in plan.shown():
        origin = plan.origin(forecast)
        output.result("")
        output.message(f"{forecast.key}{origin and f' ({origin})'}: {plan.headline(forecast)}")
        for group in groups:
            _group(group)
    for each in plan.deletions:
        output.result("")
        fate = f"would be renamed to {each.renamed_to}" if each.renamed_to else "would be deleted"
        output.message(f"{each.key}: {fate}", colour="cyan" if each.renamed_to else "red")
        for line in report.consequences(each):
            output.message(line, indent="  ")
    if plan.cost:
        output.result("")
        maintenance_text.impact(plan.cost)
    if hidden := plan.hidden():
        output.result("")
        output.message(hidden)


def _group(group: Group) -> None:
    colour = _COLOURS[group.prediction.state]
    output.message(lookup.some(group.nodes), label=f"{report.title(group)}:", colour=colour, indent="  ")
    for line in report.details(group):
        output.message(line, indent="    ")
    if group.prediction.diff:
        output.diff(group.prediction.diff)
