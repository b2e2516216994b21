"""What a config's revert needs, and which parts of it another config takes over. Pure."""

import dataclasses
import functools
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from keel.state import revert_notes
from keel.state.revert_notes import Note
from keel.state.snapshots import Snapshot


@dataclass
class Original:
    found: Snapshot
    at: int
    left: Snapshot | None = None
    """What the last run that owned the path left there."""
    unsaved: str = ""
    """Why it cannot be put back."""


@dataclass
class Role:
    """What one of the types that the config has had needs for its revert."""

    changed: bool = False
    reverts: bool = False
    """Whether it has a tasks/revert.yml."""
    beyond_reach: str = ""
    """What it changes that nothing undoes."""
    inputs: str = ""
    """A digest of the params."""
    variables: dict[str, Any] = field(default_factory=dict)
    withheld: list[str] = field(default_factory=list)
    """The params that may hold a Secret."""
    notes: dict[str, Note] = field(default_factory=dict)
    bundle: str = ""
    """The digest of the bundle that it last ran with."""
    config_name: str = ""
    """For a step: what the role took for the config's name."""
    node_name: str = ""
    groups: list[str] = field(default_factory=list)
    host_vars: dict[str, Any] = field(default_factory=dict)
    """As written, so they refer to Secrets and hold none."""
    defaults: dict[str, Any] = field(default_factory=dict)


@dataclass
class Run:
    """A role has been started, and what it changed is not known yet."""

    type: str
    paths: list[str]
    found: dict[str, Original]
    files_only: bool = False
    written: list[str] = field(default_factory=list)
    """The paths that it owns or edits, beside which a kill can leave a temporary file."""


@dataclass
class RevertRecord:
    config: str
    """namespace/name, and for a step /step after it."""
    predates: bool | None = None
    """Whether it ran here before any original was saved. None until it runs."""
    units: list[str] = field(default_factory=list)
    own_units: list[str] = field(default_factory=list)
    """For a step: its own, beside the config's."""
    position: int = 0
    """For a step: its position in the list."""
    owns: list[str] = field(default_factory=list)
    shallow: list[str] = field(default_factory=list)
    """The paths of which it has owned only the directory or link itself."""
    wants: list[str] = field(default_factory=list)
    clean: list[str] = field(default_factory=list)
    """Paths that count as sensitive only because this config was about to write them."""
    paths: dict[str, Original] = field(default_factory=dict)
    roles: dict[str, Role] = field(default_factory=dict)
    """The latest type comes last."""
    run: Run | None = None
    undone: bool = False
    """Whether a revert has found anything to undo or to pass on."""
    passed: list[str] = field(default_factory=list)
    """The configs to which a revert has left something."""
    kept: list[str] = field(default_factory=list)
    """A sentence for each thing that a revert could not undo."""

    @property
    def bundles(self) -> set[str]:
        """The digests of the bundles whose tasks its revert may run."""
        running = self.run.type if self.run else None
        roles = (role for name, role in self.roles.items() if role.changed or name == running)
        return {role.bundle for role in roles if role.reverts and role.bundle}


@dataclass(frozen=True)
class NewOwner:
    """A config that stays on this node."""

    key: str
    paths: Collection[str]
    owns: Collection[str]
    wants: Collection[str]

    def takes_path(self, realpath: str, original: Original) -> bool:
        made_for_it = original.found.kind == "absent" and any(each.startswith(f"{realpath}/") for each in self.paths)
        return self.writes(realpath) or made_for_it

    def writes(self, realpath: str) -> bool:
        return realpath in self.paths or revert_notes.digest(f"{revert_notes.PATH}:{realpath}") in self._wanted

    @functools.cached_property
    def _wanted(self) -> frozenset[str]:
        return frozenset(self.wants)

    def takes_note(self, subject: str, note: Note) -> bool:
        return note.path in self.owns or any(revert_notes.digest(each) in self.wants for each in (subject, note.alias))


def share_of(role: Role, new_owner: NewOwner) -> Role | None:
    """A role with no notes is one whole, which goes to a config with the very same params."""
    notes = {subject: note for subject, note in role.notes.items() if new_owner.takes_note(subject, note)}
    twin = not role.notes and role.reverts and role.inputs in new_owner.wants
    return dataclasses.replace(role, notes=notes) if role.changed and (notes or twin) else None


def pass_role(giver: RevertRecord, new_owner: RevertRecord, name: str, share: Role) -> None:
    if name not in new_owner.roles:  # What it inherits is older than its own, and so is undone last.
        new_owner.roles = {name: dataclasses.replace(share, notes={})} | new_owner.roles
    theirs = new_owner.roles[name]
    theirs.changed = True
    for subject, note in share.notes.items():
        older, newer = sorted((note, theirs.notes.get(subject, note)), key=lambda each: each.at)
        theirs.notes[subject] = dataclasses.replace(newer, found=older.found, at=older.at)
        del giver.roles[name].notes[subject]
    if not giver.roles[name].notes:
        del giver.roles[name]
