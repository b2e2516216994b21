"""What a run has done so far, which holds even if it then fails."""

from dataclasses import dataclass, field
from pathlib import Path

from keel.engine import diffs
from keel.errors import KeelError
from keel.host import atomic

from .. import files


@dataclass
class Change:
    root: Path
    check: bool = False
    sensitive: bool = False
    changed: bool = False
    diff: str = ""
    warnings: list[str] = field(default_factory=list)

    def note(self, name: str, before: str, after: str) -> None:
        self.changed = True
        self.diff += diffs.unified(f"{name} (live)", f"{before}\n".encode(), f"{after}\n".encode())

    def persist(self, path: str, content: bytes | None) -> None:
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
            self.changed |= isinstance(error.__cause__, atomic.NotDurableError)
            raise
        self.changed |= outcome.changed
        self.diff += outcome.diff
