"""What a check can find."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

Level = Literal["ok", "warning", "problem", "unchecked"]


@dataclass(frozen=True)
class Finding:
    level: Level
    message: str
    fix: str = ""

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
