"""A plan as a pull request's comment.

Whatever comes from a manifest or a node stands in a code span or block, where GitHub reads no HTML, link or mention.
"""

import contextlib
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from keel import terminal
from keel.cli import maintenance_text
from keel.fleet import lookup
from keel.fleet.preview import report
from keel.fleet.preview.report import Report
from keel.fleet.preview.summary import Group

MARKER = "<!-- keel plan -->"
"""The first line, by which a job can find its earlier comment."""
MOST_BYTES = 64_000
"""GitHub takes 65,536 characters. The rest is for what a job adds."""

_ROOM_FOR_THE_NOTE = 500
_LONGEST_NAME = 400
_MOST_OPEN_LINES = 20
# GitHub's parser caps the length of a fence, so no fence could be longer than a very long run.
_LONG_RUN = re.compile("`{40,}")
# Bytes in a block, and groups in a config. The first with which the comment fits is used.
_LIMITS = ((MOST_BYTES, 1000), (32_000, 200), (16_000, 50), (8000, 30), (4000, 20), (2000, 10), (1000, 5), (400, 2))


def comment(plan: Report) -> str:
    """Return the comment. To fit, it first cuts long blocks and lists of groups, and then drops its last sections."""
    head = [f"{MARKER}\n### Keel plan", "\n".join(f"- **{line}**" for line in plan.totals())]
    foot = [hidden.replace("--show-unchanged", "`--show-unchanged`")] if (hidden := plan.hidden()) else []
    room = MOST_BYTES - _ROOM_FOR_THE_NOTE - _size([*head, *foot])
    for limits in _LIMITS:
        writer = _Writer(*limits)
        sections = list(writer.sections(plan))
        if _size(sections) <= room:
            break
    kept = []
    for section in sections:
        if (room := room - _size([section])) < 0:
            break
        kept.append(section)
    losses = {
        "diffs or messages shortened": writer.cut_blocks,
        "groups of nodes left out": writer.cut_groups,
        "configs left out": len(sections) - len(kept),
    }
    if said := "; ".join(f"{what}: {number}" for what, number in losses.items() if number):
        head.append(f"> **Cut to fit a comment** ({said}). The totals are whole. Run `keel plan` to see all of it.")
    return "\n\n".join([*head, *kept, *foot])


@dataclass
class _Writer:
    block_bytes: int
    most_groups: int
    cut_blocks: int = 0
    cut_groups: int = 0

    def sections(self, plan: Report) -> Iterator[str]:
        """Yield what a reviewer must not miss first."""
        for title, lines in (("Errors", plan.errors), ("Warnings", plan.warnings)):
            if lines:
                yield f"#### {title}\n\n{self._block(lines)}"
        if plan.cost:
            with contextlib.redirect_stdout(io.StringIO()) as text:
                maintenance_text.impact(plan.cost)
            yield f"#### Drains and reboots\n\n{self._block([text.getvalue()])}"
        for each in plan.deletions:
            fate = f"would be renamed to {_span(each.renamed_to)}" if each.renamed_to else "would be deleted"
            yield f"#### {_span(each.key)} {fate}\n\n{self._block(report.consequences(each))}"
        for forecast, groups in plan.shown():
            origin = plan.origin(forecast)
            parts = [f"#### {_span(forecast.key)}{origin and f' ({origin})'}", f"It {plan.headline(forecast)}."]
            parts += [part for group in groups[: self.most_groups] for part in self._group(group)]
            if rest := groups[self.most_groups :]:
                self.cut_groups += len(rest)
                parts.append(f"Left out: {report.count(sum(len(each.nodes) for each in rest), 'more node')}.")
            yield "\n\n".join(parts)

    def _group(self, group: Group) -> Iterator[str]:
        yield f"**{report.title(group)}:** {_span(lookup.some(group.nodes))}"
        if lines := report.details(group):
            yield self._block(lines)
        if diff := group.prediction.diff:
            block, length = self._block([diff], "diff"), len(diff.splitlines())
            folded = f"<details><summary>Diff of {length} lines</summary>\n\n{block}\n\n</details>"
            yield folded if length > _MOST_OPEN_LINES else block

    def _block(self, lines: Sequence[str], language: str = "text") -> str:
        text = _plain("\n".join(lines).removesuffix("\n"))
        if len(encoded := text.encode()) > self.block_bytes:
            self.cut_blocks += 1
            start = encoded[: self.block_bytes].decode(errors="ignore")
            start = start.rpartition("\n")[0] or start
            text = f"{start}\n[cut: {len(encoded) - len(start.encode()):,} more bytes]"
        fence = _longer_than_any_run(text).ljust(3, "`")
        return f"{fence}{language}\n{text}\n{fence}"


def _span(text: str) -> str:
    text = " ".join(_plain(text).split())
    text = text if len(text) <= _LONGEST_NAME else f"{text[:_LONGEST_NAME]}..."
    ticks, space = _longer_than_any_run(text), " " if "`" in text or not text else ""
    return f"{ticks}{space}{text}{space}{ticks}"


def _plain(text: str) -> str:
    return _LONG_RUN.sub(lambda run: f"[{len(run[0])} backticks]", terminal.printable(text))


def _longer_than_any_run(text: str) -> str:
    return max(re.findall("`+", text), key=len, default="") + "`"


def _size(parts: Sequence[str]) -> int:
    return sum(len(each.encode()) + len("\n\n") for each in parts)
