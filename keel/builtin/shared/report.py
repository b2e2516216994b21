"""The result of a module, collected step by step, since a failure must report what was done before it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from keel.builtin.shared import files


@dataclass
class Report:
    """What a module has done under `root`, or in check mode would do."""

    root: Path = Path("/")
    check: bool = False
    sensitive: bool = False  # Whether the params hold a Secret.
    wants_diff: bool = True
    changes: list[str] = field(default_factory=list)  # The parts of the diff.
    no_restart: set[str] = field(default_factory=set)  # The changes that alone restart nothing.
    restart: bool | None = None  # If it is set, it decides in place of those.
    warnings: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)  # Warnings that also belong in the config's status.
    kept: list[str] = field(default_factory=list)  # A sentence for each thing that a revert cannot put back.
    packages: list[str] = field(default_factory=list)  # The versions that have left and come, for the history.
    undone: set[str] = field(default_factory=set)  # The configs whose live value this run has moved.
    verified: dict[str, str] = field(default_factory=dict)  # Footprint digests, by path.
    reboots: dict[str, dict[str, Any]] = field(default_factory=dict)  # The requests, by signal.
    path: str = ""  # Where it has worked, for the history of a type whose footprint does not say.
    output: str = ""  # A failure in full.

    @property
    def changed(self) -> bool:
        return bool(self.changes)

    @property
    def diff(self) -> str:
        return "".join(self.changes)

    @property
    def needs_restart(self) -> bool:
        return not self.no_restart.issuperset(self.changes) if self.restart is None else self.restart

    @property
    def default_mode(self) -> int:
        return 0o600 if self.sensitive else files.DEFAULT_MODE

    def add(self, change: str, *, restart: bool = True) -> None:
        self.changes.append(change)
        if not restart:
            self.no_restart.add(change)

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)

    def request_reboot(self, signal: str, message: str, observed: bool = True, trial: bool = False) -> None:
        """Ask for a reboot, which alone is no change. The signal names the cause and is stored, so holds no Secret."""
        self.reboots[signal] = {"signal": signal, "message": message, "observed": observed, "trial": trial}

    def write(self, path: str, content: bytes | None, *, restart: bool = True, **options: Any) -> None:
        """Write or remove a file, which keeps its mode unless one is given. The options are those of files.ensure."""
        options |= {"check": self.check, "diff": True, "default_mode": self.default_mode, "keep_mode": True}
        if (result := files.ensure(self.root, path, content, **options)).changed:
            self.add(result.diff, restart=restart)
