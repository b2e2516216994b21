"""Ask the engine to run a step's role, or its revert, and keep Secrets out of what comes back."""

import dataclasses
import time
from collections.abc import Mapping, Sequence
from datetime import timedelta
from pathlib import Path

from pydantic import JsonValue

from keel.api.effective import config as effective
from keel.api.v1 import steps
from keel.engine.request import EnsureRequest, EnsureResult, Inventory
from keel.host import footprint, mounts, systemd
from keel.reconcile import reboots
from keel.reconcile.actions import causes, masking
from keel.reconcile.change import Runtime
from keel.reconcile.job import Job
from keel.reconcile.select.resolve import Resolved
from keel.registry.types import ConfigType
from keel.render import hostvars
from keel.render.rendered import RenderedStep
from keel.state import revert_notes
from keel.state.revert_record import Role
from keel.state.sensitive import SensitivePaths


def run(
    runtime: Runtime,
    job: Job,
    step: RenderedStep,
    *,
    check: bool,
    notes: Path | None = None,
    backed_up: bool = False,
    tasks: str = "main",
    rebooted_for: Sequence[str] = (),
) -> EnsureResult:
    settings = runtime.settings
    sensitive_paths, written = SensitivePaths(settings.state_dir), step.written_paths or ()
    paths = {*written, *footprint.realpaths(settings.root, written)}
    if step.sensitive and not check and tasks == "main":
        sensitive_paths.add(paths)
    elif step.stores_credentials and not check and tasks == "main":
        owned = step.owned_paths or ()
        sensitive_paths.add({*owned, *footprint.realpaths(settings.root, owned)})
    request = dataclasses.replace(
        request_for(runtime, step, step.timeout or job.resolved.timeout),
        check=check,
        diff=settings.diff,
        notes_file=notes,
        backed_up=backed_up,
        tasks=tasks,
        prepares=job.needs_visit,
    )
    began = time.monotonic()
    result = _ensure(runtime, job.resolved, request, rebooted_for)
    mounts.refresh()  # The role may have added one, or cut one off from its server.
    result = _without_secrets(step, result, sensitive_paths, paths)
    if result.reason == "UnitFailed" and (unit := causes.unit_of(step)):
        cause = causes.of_unit(runtime, [job], unit, began)
        if systemd.SEE_JOURNAL not in result.message:  # It is hidden, as the unit's name may be a Secret.
            ending = f"The unit's result: {cause.result}. " if cause.result else ""
            return dataclasses.replace(result, message=ending + result.message)
        return dataclasses.replace(result, message=causes.explained(result.message, cause), detail=cause.excerpt)
    return result


def _ensure(
    runtime: Runtime, resolved: Resolved | None, request: EnsureRequest, rebooted_for: Sequence[str] = ()
) -> EnsureResult:
    """Run the role, with what it may know of reboots. The signals of a step carry its name."""
    prefix = f"{request.step}/"
    if resolved and resolved.disruption:
        request = dataclasses.replace(
            request,
            disruption=resolved.disruption,
            may_reboot=resolved.may_reboot and runtime.settings.reboot,
            rebooted_for=tuple(each.removeprefix(prefix) for each in rebooted_for if each.startswith(prefix)),
        )
    result = runtime.engine.ensure(request, runtime.cancelled)
    if result.ok and result.reboots and not request.disruption:
        message = " ".join(dict.fromkeys(each.message for each in result.reboots))
        return dataclasses.replace(result, ok=False, reason=reboots.REQUIRED, message=message, reboots=())
    requests = (dataclasses.replace(each, signal=prefix + each.signal) for each in result.reboots)
    return dataclasses.replace(
        result,
        reboots=tuple(requests) if request.disruption else (),
        rebooted_for=tuple(prefix + each for each in result.rebooted_for),
    )


def _without_secrets(
    step: RenderedStep, result: EnsureResult, sensitive_paths: SensitivePaths, paths: set[str]
) -> EnsureResult:
    shown = "".join([result.diff, result.detail, result.message, *result.warnings])
    if step.sensitive or (shown and sensitive_paths.matches(paths, shown)):
        declared = step.written_files if step.type.built_in else ()
        # The types that take a redirect quote no file when they fail, and keep its Secrets out of the cause.
        if step.type.built_in and effective.REDIRECTED_PARAM in step.type.params and not step.sensitive:
            return masking.without_diff(result, declared)
        return masking.without_output(result, declared, built_in=step.type.built_in)
    return result


def request_for(runtime: Runtime, step: RenderedStep, timeout: timedelta | None) -> EnsureRequest:
    return _request(runtime, step.key, step.type, step.role_variables, Inventory.of(step), timeout)


def describe(role: Role, step: RenderedStep) -> Role:
    """Fill in what the role's revert will need. No Secret is part of it."""
    role.reverts, role.inputs = step.type.has_tasks("revert"), step.params_digest
    version = step.type.version
    role.bundle = version.bundle.digest if version and version.bundle else ""
    unreached = ", ".join(step.edited_paths) if step.owned_paths is not None else "what it changed"
    role.beyond_reach = "" if role.reverts else unreached or step.type.stays_after_revert
    role.withheld = list(step.withheld)
    role.variables = {
        name: each for name, each in step.extra_variables.items() if role.reverts and name not in role.withheld
    }
    role.config_name = str(step.context["keel_config_name"]) if step.name else ""
    role.node_name, role.groups = step.node_name, list(step.groups)
    role.host_vars, role.defaults = (step.host_vars, step.default_variables) if role.reverts else ({}, {})
    return role


@dataclasses.dataclass(frozen=True)
class Reverter:
    """Runs a role's revert from what was recorded of it."""

    runtime: Runtime
    key: str
    type: ConfigType
    role: Role
    notes_file: Path
    timeout: timedelta | None
    present: RenderedStep | None
    """The step as it renders now, if it does. It has the params that were not recorded."""
    resolved: Resolved | None = None

    def run(self, tasks: str, more: Mapping[str, JsonValue] | None = None) -> EnsureResult:
        """The caller has written the file of notes."""
        role, own = self.role, revert_notes.own_subject(self.type.name, "")
        notes = {key.removeprefix(own): each.found for key, each in role.notes.items() if key.startswith(own)}
        namespace, _, name = steps.config_of(self.key).partition("/")
        name = role.config_name or name
        variables = self._secrets() | role.variables | dict(more or {})
        variables |= {"keel_notes": notes, "keel_reverting": True}
        variables |= {"keel_config_name": name, "keel_config_namespace": namespace}
        variables |= {"keel_config": {"name": name, "namespace": namespace}, "keel_sensitive": bool(role.withheld)}
        inventory = Inventory(role.node_name, tuple(role.groups), role.host_vars, role.defaults)
        request = dataclasses.replace(
            _request(self.runtime, self.key, self.type, variables, inventory, self.timeout),
            tasks=tasks,
            notes_file=self.notes_file,
            missing=tuple(each for each in role.withheld if each not in variables),
        )
        result = _ensure(self.runtime, self.resolved, request)
        # A path never comes from a Secret, but the name of a package or a unit can.
        if result.kept and role.withheld and not all(note.path for note in role.notes.values()):
            result = dataclasses.replace(result, kept=(f"The type {self.type.name} could not undo all that it did.",))
        if role.withheld and result.reason != "SecretUnavailable":
            return masking.without_output(result, built_in=self.type.built_in)
        return result

    def _secrets(self) -> dict[str, JsonValue]:
        given = self.present.extra_variables if self.present and self.present.type.name == self.type.name else {}
        return {name: each for name, each in given.items() if name in self.role.withheld}


def _request(
    runtime: Runtime,
    key: str,
    config_type: ConfigType,
    variables: Mapping[str, JsonValue],
    inventory: Inventory,
    timeout: timedelta | None,
) -> EnsureRequest:
    return EnsureRequest(
        owner=steps.config_of(key),
        step=steps.name_in(key),
        role=config_type.role,
        version=config_type.version,
        variables=variables,
        inventory=inventory,
        facts=hostvars.keel_facts(runtime.source.facts(), config_type, inventory.host_vars),
        gather_facts=config_type.gather_facts,
        timeout=timeout or runtime.settings.timeout,
    )
