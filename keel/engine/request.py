"""What goes into one Ensure, and what comes out."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Self

from pydantic import JsonValue

from keel.registry.versions import RoleVersion
from keel.render.rendered import RenderedStep


@dataclass(frozen=True)
class Inventory:
    """What an inventory would say of the node."""

    name: str = ""  # Without one, it comes from the facts.
    groups: tuple[str, ...] = ()
    host_vars: Mapping[str, JsonValue] = field(default_factory=dict, repr=False)  # Ansible evaluates their Jinja.
    defaults: Mapping[str, JsonValue] = field(default_factory=dict, repr=False)  # They rank below any group_vars.

    @classmethod
    def of(cls, rendered: RenderedStep) -> Self:
        return cls(rendered.node_name, rendered.groups, rendered.host_vars, rendered.default_variables)


@dataclass(frozen=True)
class EnsureRequest:
    owner: str  # The NodeConfig, as namespace/name.
    role: Path
    variables: Mapping[str, JsonValue] = field(repr=False)
    facts: Mapping[str, JsonValue] = field(repr=False)
    gather_facts: bool
    timeout: timedelta
    check: bool = False
    diff: bool = False
    prepares: bool = False  # Whether a check precedes maintenance, and so may refresh caches and download.
    backed_up: bool = False  # A rollback would follow a timeout, so the module is then ended with no grace.
    tasks: str = "main"  # Which of the role's task files runs.
    notes_file: Path | None = None  # Where its modules keep their revert notes.
    missing: tuple[str, ...] = ()  # Params that came from a Secret which is gone. To use one fails the run.
    version: RoleVersion | None = None  # The role's files as they were read. Without it the role runs where it is.
    inventory: Inventory = field(default_factory=Inventory)
    step: str = ""
    disruption: str = ""  # The config's level.
    may_reboot: bool = False  # Whether Keel itself would make a reboot that the role asks for.
    rebooted_for: tuple[str, ...] = ()  # The signals for which this change has had its reboot.

    @property
    def handlers_name(self) -> str:
        """Return what the owner's pending handlers are kept under."""
        return f"{self.step}/{self.role.name}" if self.step else self.role.name


@dataclass(frozen=True)
class RebootRequest:
    signal: str  # Names the cause. The same cause has the same name in every run.
    message: str  # The cause, as a sentence.
    observed: bool = True  # Whether every run, in check mode too, finds it again for as long as it holds.
    trial: bool = False  # Whether the next boot must be a trial.


@dataclass(frozen=True)
class EnsureResult:
    ok: bool
    changed: bool
    interrupted: bool = False  # Timed out, cancelled or crashed: the host's state is unknown.
    needs_restart: bool = True  # If it changed. No service uses a mirror's new password.
    reason: str = ""
    message: str = ""  # One line; empty when ok.
    detail: str = ""  # The failure in full.
    origin: str = ""  # The role's file and line that failed, which the detail has too.
    exit_status: int = 0  # That of the failed task's command.
    warnings: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()  # The warnings that also go in the status message of a success.
    diff: str = ""  # Unified.
    paths: tuple[str, ...] = ()  # Those that the tasks which changed something have named.
    packages: tuple[str, ...] = ()  # "-NAME VERSION" for each that has left, and "+NAME VERSION" for each new one.
    kept: tuple[str, ...] = ()  # A sentence for each thing that a revert could not put back.
    undone: tuple[str, ...] = ()  # The configs whose live value this run has moved.
    unchecked: tuple[str, ...] = ()  # The tasks that check mode left out. They may change something.
    verified: Mapping[str, str] = field(default_factory=dict)  # Footprint digests that modules have verified, by path.
    reboots: tuple[RebootRequest, ...] = ()  # In check mode, also those that the change would lead to.
    rebooted_for: tuple[str, ...] = ()  # Those of the request that a reboot task has taken as done.
    awaits_reboot: bool = False  # The role has ended early, and runs from the top after the reboot.

    def followed_by(self, later: "EnsureResult") -> "EnsureResult":
        """Return the result of both runs. The later one says how they ended."""
        return dataclasses.replace(
            later,
            changed=self.changed or later.changed,
            needs_restart=any(each.changed and each.needs_restart for each in (self, later)),
            warnings=(*self.warnings, *later.warnings),
            notices=(*self.notices, *later.notices),
            diff=self.diff + later.diff,
            kept=(*self.kept, *later.kept),
            unchecked=(*self.unchecked, *later.unchecked),
            reboots=(*self.reboots, *later.reboots),
            rebooted_for=(*self.rebooted_for, *later.rebooted_for),
        )
