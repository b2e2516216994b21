"""Warnings of what a user's rights leave out of a status."""

from collections.abc import Sequence

from keel.cli import output
from keel.fleet import lookup
from keel.fleet.status.model import ConfigStatus


def warn(configs: Sequence[ConfigStatus]) -> None:
    if any(not (each.knows_nodes or each.caveat) for each in configs):
        output.warning("You may not list Nodes. Those that have reported are shown, even if they no longer match.")
    if any(not each.knows_entries for each in configs):
        output.warning("You may not list NodeReports, so only the controller's summary of this revision can be shown.")
    for caveat in sorted({each.caveat for each in configs} - {""}):
        output.warning(f"{caveat} Results are known only once the controller has judged the present spec.")
    if unknown := [each.ref.key for each in configs if each.revision is None and not each.caveat]:
        output.warning(f"You may not list ConfigMaps, so results may be out of date for {lookup.some(unknown)}.")
