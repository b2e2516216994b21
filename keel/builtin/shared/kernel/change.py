"""What a run has done so far, which holds even if it then fails."""

from dataclasses import dataclass, field
from pathlib import Path

from keel.builtin.shared import files
from keel.errors import KeelError
from keel.host import atomic, diffs


@dataclass
class Change:
    root: Path
    check: bool = False
    sensitive: bool = False
    changed: bool = False
    needs_restart: bool = False  # No service is affected by what only the next boot reads.
    diff: str = ""
    warnings: list[str] = field(default_factory=list)
    undone: set[str] = field(default_factory=set)  # The configs whose live value this run has moved.

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)

    def note_for_boot(self, diff: str) -> None:
        self.changed = True
        self.diff += diff

    def note(self, name: str, before: str, after: str) -> None:
        self.changed = self.needs_restart = True
        self.diff += diffs.unified(f"{name} (live)", f"{before}\n".encode(), f"{after}\n".encode())

    def persist(self, path: str, content: bytes | None, *, needs_restart: bool = True) -> None:
        try:
            outcome = files.ensure(
                self.root,
                path,
                content,
                mode=None,
                symlink=None,
                check=self.check,
                diff=True,
                default_mode=0o600 if self.sensitive else 0o644,
                keep_mode=True,
            )
        except KeelError as error:
            if isinstance(error.__cause__, atomic.NotDurableError):
                self.changed = self.needs_restart = True
            raise
        self.changed |= outcome.changed
        self.needs_restart |= outcome.changed and needs_restart
        self.diff += outcome.diff
