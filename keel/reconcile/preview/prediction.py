"""What a check's outcome says about the run that would follow."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass

from keel.api import progress
from keel.api.v1 import status
from keel.api.v1.nodeplan import Prediction, State
from keel.api.v1.status import NodeEntry, Phase
from keel.errors import KeelError
from keel.host.systemd import Systemd
from keel.reconcile import reboots, report
from keel.reconcile.actions import restart
from keel.reconcile.outcome import Outcome
from keel.reconcile.record import ConfigState
from keel.reconcile.select import dependencies
from keel.reconcile.select.dependencies import Dependencies
from keel.reconcile.select.resolve import Resolved
from keel.reconcile.settings import Settings
from keel.render.rendered import RenderedConfig
from keel.state.journal import Journal

CONFLICT = "Conflict"
SECRET_WITHHELD = "SecretWithheld"
KEELCONFIG_UNSEEN = "KeelConfigUnseen"
_UNSURE: tuple[State, ...] = ("changed", "unknown")
_TASKS_NAMED = 3
_MOST_WARNINGS = 10


@dataclass(frozen=True)
class Evidence:
    resolved: Resolved
    outcome: Outcome
    rendered: RenderedConfig | None
    entry: NodeEntry | None
    """This node's, in the live config of that name."""
    unchecked: tuple[str, ...]
    """The tasks that check mode left out."""


class Predictor:
    """It reads the journal and asks systemd, and changes neither."""

    def __init__(self, settings: Settings, boot_id: str, cancelled: Callable[[], bool]) -> None:
        self._root = settings.root
        self._boot_id = boot_id
        self._journal = Journal(settings.state_dir)
        self._systemd = Systemd(settings.root, cancelled)
        self._dependencies = Dependencies()
        self._evidence: dict[str, Evidence] = {}
        self._found: dict[str, Prediction] = {}
        self._behind: dict[str, dict[State, str]] = {}
        """For each config, one that it depends on in each state that bears on its prediction."""

    def add(self, evidence: Evidence) -> None:
        """Take dependencies before their dependents."""
        key = evidence.outcome.ref.key
        self._evidence[key] = evidence
        self._dependencies.note(key, evidence.resolved.candidate.config, excluded=False, applied=False)

    def predictions(self) -> list[Prediction]:
        for key, evidence in self._evidence.items():
            self._found[key] = _with_disruption(self._predict(evidence), evidence)
            self._behind[key] = {state: first for state in _UNSURE if (first := self._earlier(key, state))}
        return list(self._found.values())

    def _predict(self, evidence: Evidence) -> Prediction:
        outcome, resolved = evidence.outcome, evidence.resolved
        if outcome.result == "skipped":
            return self._without_a_run(evidence)
        if outcome.reason == SECRET_WITHHELD:
            return _say(outcome, "unknown")
        with contextlib.suppress(KeelError):  # The check has reported a record that cannot be read.
            record = self._journal.read(outcome.ref.key)
            undone = record and record.holds_back(resolved.revision, None, resolved.role_digest)
            if undone and not resolved.audit:
                return _say(outcome, "failed", "RolledBack", undone.message)
        if outcome.result == "error":
            return self._after_a_failure(evidence)
        if outcome.reason in report.UNKNOWN:
            return _say(outcome, "unknown")
        if resolved.audit:
            return _say(outcome, "drifted" if outcome.reason == report.DRIFTED else "unchanged")
        return self._after_a_success(evidence)

    def _without_a_run(self, evidence: Evidence) -> Prediction:
        outcome, entry = evidence.outcome, evidence.entry
        if outcome.reason == dependencies.NOT_READY and (first := self._earlier(outcome.ref.key, "unknown")):
            return _say(outcome, "unknown", "AfterDependency", f"It runs after {first}, whose result is unknown.")
        if outcome.waiting:
            return _say(outcome, "skipped" if evidence.resolved.suspended else "waiting")
        if entry and entry.last_run_time and entry.phase != Phase.SKIPPED:
            return _say(outcome, "released", message=f"{outcome.message}. The node keeps what was applied.")
        return _say(outcome, "skipped")

    def _after_a_failure(self, evidence: Evidence) -> Prediction:
        """A role can fail for lack of what an earlier step would have made."""
        outcome = evidence.outcome
        if evidence.unchecked:
            return _say(outcome, "unknown", "NoCheckMode", f"{_left_out(evidence)} Then: {outcome.message}")
        role_ran = outcome.type and outcome.reason != "DependencyCycle"
        if role_ran and (first := self._earlier(outcome.ref.key, *_UNSURE)):
            message = f"It runs after {first}, and cannot be checked without that change: {outcome.message}"
            return _say(outcome, "unknown", "AfterDependency", message)
        return _say(outcome, "failed")

    def _after_a_success(self, evidence: Evidence) -> Prediction:
        outcome = evidence.outcome
        assert evidence.rendered
        pending = bool(evidence.entry and evidence.entry.restart_pending)
        stored = ConfigState(
            self._journal, self._root, outcome.ref.key, boot_id=self._boot_id, pending_in_status=pending
        )
        units = [*evidence.rendered.units] if outcome.needs_restart else stored.pending_units(evidence.rendered.units)
        units = list(dict.fromkeys([*outcome.step_restarts, *units]))
        if not (outcome.changed or units):
            if outcome.reboot_pending and evidence.resolved.may_reboot:
                return _say(outcome, "changed", reboots.REQUIRED)
            if evidence.unchecked:
                return _say(outcome, "unknown", "NoCheckMode", _left_out(evidence))
            return _say(outcome, "unchanged")
        warnings = [_left_out(evidence)] if evidence.unchecked else []
        actions: dict[str, list[str]] = {"restarts": [], "reloads": []}
        for unit in units:
            try:
                state = self._systemd.state(unit)
            except KeelError as error:
                return _say(outcome, "failed", error.reason, f"It would restart {', '.join(units)}. {error.message}")
            if state.load == "not-found":
                warnings.append(f"The host has no unit {unit} yet. Unless this change brings it, the restart fails.")
            if action := restart.decide(state, [evidence.resolved.service_action], tried=stored.has_tried(unit)):
                actions[f"{action}s"].append(unit)
            else:
                warnings.append(f"{unit} is not running, and is left so.")
        words = ("WouldChange", "would change") if outcome.changed else ("RestartOwed", "a restart is still pending")
        said = _say(outcome, "changed", *words, warnings=warnings)
        return said.model_copy(update={name: tuple(each) for name, each in actions.items()})

    def _earlier(self, key: str, *states: State) -> str | None:
        """Return a config in one of these states that this one depends on, however distantly."""
        direct = self._dependencies.of(key)
        found = [each for each in direct if each in self._found and self._found[each].state in states]
        found += [
            distant for each in direct for state, distant in self._behind.get(each, {}).items() if state in states
        ]
        return next(iter(found), None)


def _with_disruption(prediction: Prediction, evidence: Evidence) -> Prediction:
    """Add the maintenance that the node would ask for. Where check mode cannot tell, only a new change asks."""
    resolved, entry, outcome = evidence.resolved, evidence.entry, evidence.outcome
    is_applied = bool(entry and entry.revision == resolved.revision and progress.has_applied(entry))
    asks = prediction.state == "changed" or (prediction.state == "unknown" and not is_applied)
    if not (resolved.disruption and asks) or resolved.audit:
        return prediction
    steps = evidence.rendered.steps if evidence.rendered else ()
    may_ask = prediction.state == "unknown" or any(not step.complete or not step.type.built_in for step in steps)
    reboot = "no" if not resolved.may_reboot else "yes" if outcome.reboot_pending else "maybe" if may_ask else "no"
    return prediction.model_copy(update={"disruption": resolved.disruption, "reboot": reboot})


def _left_out(evidence: Evidence) -> str:
    if evidence.rendered and evidence.rendered.sensitive:  # A task's name can be made from a param.
        return "Check mode cannot judge some of the role's tasks."
    named = ", ".join(f'"{name}"' for name in evidence.unchecked[:_TASKS_NAMED])
    more = len(evidence.unchecked) - _TASKS_NAMED
    return f"Check mode cannot judge {named}{f' and {more} more' if more > 0 else ''}."


def _say(
    outcome: Outcome, state: State, reason: str = "", message: str = "", warnings: list[str] | None = None
) -> Prediction:
    return Prediction(
        config=outcome.ref.key,
        state=state,
        reason=reason or outcome.reason,
        message=status.one_line(message or outcome.message),
        diff=outcome.diff,
        warnings=tuple(map(status.one_line, [*(warnings or ()), *outcome.warnings][:_MOST_WARNINGS])),
    )
