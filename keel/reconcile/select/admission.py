"""spec.rollout on one node: a change waits for its admission, and the last completed revision holds meanwhile."""

import dataclasses
import hashlib
from dataclasses import dataclass
from datetime import timedelta
from typing import Protocol

from keel.api.v1 import status
from keel.api.v1.nodeconfig import ConfigRef, NodeConfig
from keel.api.v1.status import MaintenanceRequest, NodeEntry, Phase
from keel.bundles.retention import Retention
from keel.errors import KeelError
from keel.facts.snapshot import Facts
from keel.reconcile.job import InVisit
from keel.reconcile.select import decide, digests, resolve
from keel.reconcile.select.decide import LastRun
from keel.reconcile.select.renders import Renderer
from keel.reconcile.select.resolve import Candidate, Resolved
from keel.reconcile.settings import Settings
from keel.render.rendered import RenderedConfig
from keel.rollback import transaction
from keel.state.journal import Admission, ChangePhase, Record

AWAITING_ADMISSION = "AwaitingAdmission"
_ENFORCED = "The last completed revision is enforced meanwhile."
_NOT_RUN_HERE = "Nothing is enforced meanwhile, since the last completed revision would be a change here too."


@dataclass(frozen=True)
class Completed:
    candidate: Candidate
    node_is_new: bool
    """Whether the Node has only just joined, so that changing it takes no workload down."""


@dataclass(frozen=True)
class Unavailable:
    """There is no completed revision to run."""

    why: str


@dataclass(frozen=True)
class Notice:
    """What an entry says in place of its last run's result, while maintenance has yet to end."""

    revision: str
    phase: Phase
    reason: str
    message: str
    request: MaintenanceRequest | None = None

    def over(self, entry: NodeEntry) -> NodeEntry:
        is_current = entry.revision == self.revision
        news: dict[str, object] = {"maintenance": self.request}
        if self.phase == Phase.FAILED and is_current and entry.phase == Phase.FAILED:
            return entry.model_copy(update=news)
        news |= {"phase": self.phase, "reason": self.reason, "message": status.one_line(self.message)}
        if self.phase in (Phase.APPLIED, Phase.DRIFTED):  # The journal says that it has succeeded.
            return entry.model_copy(update=news | {"revision": self.revision, "last_result": "success", "step": None})
        if is_current and entry.last_result == "success":  # Waiting after a success would read as applied.
            news["last_result"] = None
        return entry.model_copy(update=news | {"phase": Phase.WAITING})


class Admissions(Protocol):
    """A rollout's other side. For each config in a pass, the last of `ask`, `proceed` and `withdraw` counts."""

    def recall(self, ref: ConfigRef, ticket: str) -> None:
        """Note the ticket under which the journal says that a run last began."""

    def ask(self, ref: ConfigRef, revision: str, change: str, meanwhile: str, *, retry: bool = False) -> str | None:
        """Ask to be admitted for the change, or for a retry of it, and return the ticket once that is granted."""

    def ask_with(self, ref: ConfigRef, revision: str, ticket: str) -> None:
        """Ask with a ticket that the caller keeps. No run answers it, only its withdrawal."""

    def describe(self, ref: ConfigRef, notice: Notice | None) -> None:
        """Say this in the entry, until told otherwise."""

    def proceed(self, ref: ConfigRef, ticket: str) -> None:
        """Note that the config's next result is that of this ticket."""

    def withdraw(self, ref: ConfigRef) -> None:
        """Note that the config waits for nothing."""

    def completed(self, resolved: Resolved) -> Completed | Unavailable | None:
        """Return the last completed revision, or None while that is not known yet."""


@dataclass(frozen=True)
class AdmissionResult:
    """What the node may run: the present revision, the completed one, or, if `held`, nothing."""

    resolved: Resolved
    admission: Admission | None = None
    held: bool = False
    asked: bool = False
    """Whether the node asks for a slot, or has just been given one."""
    retry_held: bool = False
    """Whether a failed change has no slot. Unlike one that is `held` it keeps its paths, and may report a conflict."""
    needs_visit: bool = False
    needs_no_slot: bool = False
    visit: InVisit | None = None
    wait: timedelta | None = None
    """For a config with a disruption: it keeps its paths, and does not run for this long, even if it is due."""
    satisfies: bool = False
    """Whether its dependents may run while it waits."""
    reason: str = ""
    """Why it runs, even if it is not due."""
    error: KeelError | None = None


@dataclass(frozen=True)
class AdmissionControl:
    """Decides what a rollout lets this node run."""

    admissions: Admissions
    renderer: Renderer
    settings: Settings
    facts: Facts
    retention: Retention | None = None

    def review(self, resolved: Resolved, record: Record, last: LastRun | None, *, due: bool) -> AdmissionResult:
        """Judge a config that has a rollout, and would change this node."""
        known = record.admission or Admission(change="")
        if record.holds_back(resolved.revision, resolved.candidate.run_request, resolved.role_digest):
            return self._let_through(resolved, known)  # It only says again that it was rolled back.
        change = self._change(resolved)
        if self._has_run(resolved, change, record, last):
            return self._repeat(resolved, change, record, last, due=due)
        completed = Unavailable("") if resolved.reverting else self.completed(resolved, fetch=due)
        if not due:
            self.admissions.withdraw(resolved.ref)
        if not due or completed is None:
            return AdmissionResult(resolved, held=True)
        fallback = completed if isinstance(completed, Unavailable) else self._fall_back(completed, record, last)
        if isinstance(fallback, AdmissionResult) and fallback.resolved.revision == resolved.revision:
            return self._let_through(resolved, Admission(change=change))
        meanwhile = fallback.why if isinstance(fallback, Unavailable) else _ENFORCED
        if ticket := self.admissions.ask(resolved.ref, resolved.revision, change, meanwhile):
            fallback = self._let_through(resolved, Admission(change=change, ticket=ticket))
        admitted = fallback if isinstance(fallback, AdmissionResult) else AdmissionResult(resolved, held=True)
        return dataclasses.replace(admitted, asked=True)

    def completed(self, resolved: Resolved, *, fetch: bool = True) -> Completed | Unavailable | None:
        """Return the last completed revision. For a new node it is not known until its bundle is there."""
        completed = self.admissions.completed(resolved)
        if not (fetch and isinstance(completed, Completed) and completed.node_is_new):
            return completed
        earlier = resolve.resolve(completed.candidate, self.settings.default_interval)
        config = completed.candidate.config
        if self.retention and isinstance(config, NodeConfig) and config.spec.source:
            self.retention.want_completed(resolved.ref.key, config.spec.source.digest)
        return completed if self.renderer.types.request(earlier, self.facts) else None

    def _repeat(
        self, resolved: Resolved, change: str, record: Record, last: LastRun | None, *, due: bool
    ) -> AdmissionResult:
        """Judge a change that has run here. Each retry takes a slot, until the change has succeeded."""
        known = record.admission or Admission(change="")
        # An agent that died in its slot has left a phase, or an entry that says Waiting.
        has_ended = record.phase == ChangePhase.DONE
        succeeded = has_ended and last and last.entry.phase != Phase.WAITING and decide.has_applied(resolved, last)
        applied = known.applied or not known.change or bool(succeeded)
        admission = Admission(change=change, ticket=known.ticket, applied=applied)
        failed = last.entry if last and last.entry.last_result == "error" else None
        if applied or not (failed and has_ended) or self._tries_nothing(resolved, failed):
            return self._let_through(resolved, admission)
        completed = Unavailable("") if known.ticket or resolved.reverting else self.admissions.completed(resolved)
        if isinstance(completed, Completed) and completed.node_is_new:
            return self._let_through(resolved, admission)  # As its first try, which had no ticket either.
        if not due or completed is None or self.renderer.conflict(resolved.ref.key):
            self.admissions.withdraw(resolved.ref)
            return AdmissionResult(resolved, retry_held=True)
        if ticket := self.admissions.ask(resolved.ref, resolved.revision, change, "", retry=True):
            admitted = self._let_through(resolved, Admission(change=change, ticket=ticket))
            return dataclasses.replace(admitted, asked=True)
        return AdmissionResult(resolved, asked=True, retry_held=True)

    def _tries_nothing(self, resolved: Resolved, failed: NodeEntry) -> bool:
        """Return whether the run can only go on with a rollback, or say again that the config does not render."""
        if failed.reason == "RollbackFailed" and transaction.any_open(self.settings.state_dir):
            return decide.input_change(resolved, failed) != decide.REQUESTED  # That one would follow the rollback.
        return not resolved.reverting and isinstance(self.renderer.render(resolved, self.facts), KeelError)

    def _let_through(self, resolved: Resolved, admission: Admission) -> AdmissionResult:
        self.admissions.proceed(resolved.ref, admission.ticket)
        return AdmissionResult(resolved, admission)

    def _fall_back(self, completed: Completed, record: Record, last: LastRun | None) -> AdmissionResult | Unavailable:
        candidate = dataclasses.replace(completed.candidate, superseded=not completed.node_is_new)
        self.renderer.refresh_types([candidate.config])
        role_digest = self.renderer.types.role_digest(candidate.config)
        earlier = resolve.resolve(candidate, self.settings.default_interval, role_digest)
        if earlier.audit or not decide.selects(earlier, self.facts.node.labels):
            return Unavailable(_NOT_RUN_HERE)
        if not isinstance(self.renderer.render(earlier, self.facts), RenderedConfig):
            return Unavailable(_NOT_RUN_HERE)
        change = self._change(earlier)
        untouched = record.admission is None and record.observed is None and not record.steps
        restored = record.admission and (record.admission.change, record.admission.before) == ("", change)
        if not (restored or self._has_run(earlier, change, record, last) or (untouched and completed.node_is_new)):
            return Unavailable(_NOT_RUN_HERE)
        return AdmissionResult(
            earlier, Admission(change=change, ticket=record.admission.ticket if record.admission else "")
        )

    def _change(self, resolved: Resolved) -> str:
        """Return a digest of all that decides what the run does to the host."""
        rendered = None if resolved.reverting else self.renderer.render(resolved, self.facts)
        effect = (
            (rendered.params_digest, rendered.units, *map(digests.digest, rendered.steps))
            if isinstance(rendered, RenderedConfig)
            else ()
        )
        return hashlib.sha256(repr((resolved.revision, effect)).encode()).hexdigest()

    def _has_run(self, resolved: Resolved, change: str, record: Record, last: LastRun | None) -> bool:
        if record.admission and record.admission.change:
            return record.admission.change == change
        # Giving a rollout to a config that is applied already is no change.
        rendered: RenderedConfig | KeelError | None = (
            None if resolved.reverting else self.renderer.render(resolved, self.facts)
        )
        return (
            isinstance(rendered, RenderedConfig)
            and decide.has_applied(resolved, last)
            and not decide.role_changed(resolved, last)
            and all(
                (observed := record.of_step(step.name).observed) and observed.inputs == digests.inputs(step)
                for step in rendered.steps
            )
        )
