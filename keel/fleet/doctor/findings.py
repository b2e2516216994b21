"""What a check can find."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from keel.fleet import lookup

Level = Literal["ok", "warning", "problem", "unchecked"]


@dataclass(frozen=True)
class Finding:
    level: Level
    message: str
    fix: str = ""
    name: str = ""
    in_sum: str = ""
    """What to say once for several such findings, with {count} and {names}."""

    def to_json(self) -> dict[str, str]:
        # "mend" is the key that earlier releases printed.
        return {"level": self.level, "message": self.message, "fix": self.fix, "mend": self.fix}


Findings = Iterator[Finding]

REINSTALL = "Install again from this release, with kubectl apply -k deploy/ or helm upgrade."


def ok(message: str) -> Finding:
    return Finding("ok", message)


def warning(message: str, fix: str) -> Finding:
    """Return a finding for something that may well be meant."""
    return Finding("warning", message, fix)


def problem(message: str, fix: str = REINSTALL) -> Finding:
    return Finding("problem", message, fix)


def summed_up(found: Sequence[tuple[str, Finding]], only: str = "") -> list[tuple[str, Finding]]:
    """Return each check's findings, with one in place of those that differ only in what they name.

    With `only`, the other checks' findings stay as they are.
    """
    groups: dict[object, list[tuple[str, Finding]]] = {}
    for index, (check, finding) in enumerate(found):
        is_summed = finding.in_sum and only in ("", check)
        groups.setdefault((check, finding.in_sum) if is_summed else index, []).append((check, finding))
    result = []
    for group in groups.values():
        check, first = group[0]
        message = first.in_sum.format(count=len(group), names=lookup.some([each.name for _, each in group]))
        result.append((check, Finding(first.level, message, first.fix) if group[1:] else first))
    return result
