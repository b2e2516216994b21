"""Run a type that writes one file, and verify what it wrote, so that the agent can skip runs until that changes."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from keel.builtin.shared import files, root
from keel.builtin.shared.report import Report
from keel.errors import KeelError
from keel.host import footprint


class Converge(Protocol):
    def __call__(self, host: Path, /, *, check: bool, diff: bool) -> files.FileResult:
        """Bring the file to what is wanted, or raise KeelError."""


def ensure(report: Report, path: str, converge: Converge, *, reads: Sequence[str] = ()) -> None:
    """Enter the host, converge, and verify `path` and the files that the result depends on."""
    report.root, report.restart = root.enter_if_possible(), True
    result = converge(report.root, check=report.check, diff=report.wants_diff)
    report.warnings += result.warnings
    if result.changed:
        report.add(result.diff)
        report.verified = {} if report.check else _verify(report.root, path, reads, converge)


def _verify(host: Path, path: str, reads: Sequence[str], converge: Converge) -> dict[str, str]:
    """Return the written file's digest. If another writer has been there already, return one that nothing matches."""
    digests = footprint.digests(host, [path, *reads])
    with contextlib.suppress(KeelError):
        if not converge(host, check=True, diff=False).changed and footprint.is_unchanged(host, digests):
            return digests
    return {path: "overwritten"}
