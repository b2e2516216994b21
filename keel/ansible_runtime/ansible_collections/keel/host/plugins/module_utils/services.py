"""Bring a unit to a state. `systemctl` can exit 0 having done nothing, so each step ends with a look at the unit."""

import os
import time
from collections.abc import Callable

from keel.api import units
from keel.errors import KeelError
from keel.host import notebook

from . import systemctl
from .progress import Progress

_SETTLE_SECONDS = 2.0
_RUNNING = ("active", "reloading", "refreshing")
_AT_REST = ("inactive", "failed")
_MASKED = ("masked", "masked-runtime")
_UNIT_DIRECTORIES = ("/etc/systemd/system", "/run/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system")
_NOT_SWITCHABLE = {
    "static": "it has no [Install] section",
    "indirect": "it is only enabled through other units",
    "generated": "a generator makes it",
    "transient": "it is transient",
}


def ensure(progress: Progress, name: str, *, state: str | None, enabled: bool | None, masked: bool | None) -> None:
    unit = units.normalize(name)
    active = state == "started" if state else not masked
    want(unit, active=active, enabled=enabled, masked=masked)
    systemctl.require_for(unit, active)
    if masked is False and unmask(progress, unit) and progress.check:
        return  # The mask hides all else about the unit.
    if not (masked or active or enabled) and systemctl.file_state(unit) == "not-found":
        progress.warnings.append(f"The host has no file for {unit}. Check the name if it should have one.")
    if masked:
        _refuse_alias(unit, systemctl.file_state(unit))
    switch(progress, unit, enabled=enabled, active=active)
    if masked:
        mask(progress, unit)


def want(unit: str, **sides: bool | None) -> None:
    notebook.current.want(*(f"{side}:{unit}" for side, wanted in sides.items() if wanted is not None))


def switch(progress: Progress, unit: str, *, enabled: bool | None, active: bool | None) -> None:
    """None leaves that side of the unit alone."""
    if active:
        _refuse_unstartable(progress, unit)
    if enabled:
        _enable(progress, unit)
    elif enabled is False:
        _disable(progress, unit)
    if active:
        _start(progress, unit)
    elif active is False and systemctl.is_running():
        _stop(progress, unit)


def masked_error(unit: str) -> KeelError:
    message = f"{unit} is masked. Unmask it with masked: false in a config of the type service."
    return KeelError(reason="UnitMasked", message=message)


def _enable(progress: Progress, unit: str) -> None:
    if (found := systemctl.file_state(unit)) == "alias":
        unit = _real_name(unit)
        found = systemctl.file_state(unit)
    if found in _MASKED:
        raise masked_error(unit)
    if found in _NOT_SWITCHABLE and found != "indirect":  # A disabled unit with an alias is indirect too.
        message = f"{unit} cannot be enabled: {_NOT_SWITCHABLE[found]}. Leave out enabled, or enable what starts it."
        raise KeelError(reason="UnitNotSwitchable", message=message)
    if found == "not-found":
        _missing(progress, unit)
    if found != "enabled":
        _change_links(progress, "enable", unit, found, lambda now: now == "enabled")


def _disable(progress: Progress, unit: str) -> None:
    found = systemctl.file_state(unit)
    _refuse_alias(unit, found)
    if found in ("enabled", "enabled-runtime"):
        _change_links(progress, "disable", unit, found, lambda now: not now.startswith("enabled"))
    elif found in _NOT_SWITCHABLE:
        progress.warnings.append(f"{unit} has nothing to disable: {_NOT_SWITCHABLE[found]}. Other units can start it.")


def mask(progress: Progress, unit: str) -> None:
    if (found := systemctl.file_state(unit)) != "masked":
        _change_links(progress, "mask", unit, found, lambda now: now == "masked")
    _load_mask(progress, unit, masked=True)


def unmask(progress: Progress, unit: str) -> bool:
    if (found := systemctl.file_state(unit)) in _MASKED:
        _change_links(progress, "unmask", unit, found, lambda now: now not in _MASKED)
        return True
    return _load_mask(progress, unit, masked=False)


def _load_mask(progress: Progress, unit: str, *, masked: bool) -> bool:
    """Finish for a run that died between the link and the reload."""
    if not systemctl.is_running() or (systemctl.show(unit)["LoadState"] == "masked") == masked:
        return False
    progress.changes.append("systemctl daemon-reload\n")
    if not progress.check:
        systemctl.tell("daemon-reload")
    return True


def _change_links(progress: Progress, verb: str, unit: str, before: str, is_right: Callable[[str], bool]) -> None:
    step = f"systemctl {verb} {unit}\n"
    if progress.check:
        progress.changes.append(step)
        return
    notebook.current.keep(f"{'masked' if verb.endswith('mask') else 'enabled'}:{unit}", verb in ("disable", "unmask"))
    done = systemctl.run(verb, "--", unit)
    after = systemctl.file_state(unit)
    if verb in ("disable", "unmask") and after.endswith("-runtime") and not is_right(after):
        done = systemctl.run(verb, "--runtime", "--", unit)
        after = systemctl.file_state(unit)
    if after != before or "Created symlink" in done.stderr:
        progress.changes.append(step)
    if done.status:
        raise systemctl.failure(verb, done)
    if not is_right(after):
        message = f"{unit} is {after} after systemctl {verb}. See `systemctl cat {unit}` on the node."
        raise KeelError(reason="UnitNotSwitchable", message=message)


def _refuse_unstartable(progress: Progress, unit: str) -> None:
    shown = systemctl.show(unit)
    if shown["ActiveState"] in _RUNNING:
        return
    if shown["LoadState"] == "masked":
        raise masked_error(unit)
    if shown["LoadState"] == "not-found":
        _missing(progress, unit)
    if shown.get("Type") == "oneshot" and shown.get("RemainAfterExit") == "no":
        message = (
            f"{unit} is a one-shot that does not stay active, so every run would start it again. "
            "Give it RemainAfterExit=yes, or start it from a timer."
        )
        raise KeelError(reason="UnitNotSwitchable", message=message)


def _start(progress: Progress, unit: str) -> None:
    shown, step = systemctl.show(unit), f"systemctl start {unit}\n"
    if shown["ActiveState"] in _RUNNING:
        if not progress.check:
            _require_steady(unit, shown)  # A unit that keeps crashing is up for a moment each time.
        return
    if not progress.check:
        notebook.current.keep(f"active:{unit}", shown["ActiveState"] not in _AT_REST)
        systemctl.run("reset-failed", "--", unit)  # Clears the start limit. It fails for a unit not in memory.
        done = systemctl.run("start", "--", unit)
        shown = systemctl.show(unit)
        if done.status and shown.get("Result", "success") == "success":
            raise systemctl.failure("start", done)
        if not done.status and shown["ActiveState"] == "inactive" and shown.get("ConditionResult") == "no":
            raise _unit_error(unit, "is not running after its start: a condition is not met, or it ended at once")
        _require_steady(unit, shown)
    progress.changes.append(step)


def _require_steady(unit: str, first: dict[str, str]) -> None:
    last = first
    age = time.monotonic() - int(first.get("ActiveEnterTimestampMonotonic", "0")) / 1e6
    if first["SubState"] == "running" and unit.endswith(".service") and age < _SETTLE_SECONDS:
        time.sleep(_SETTLE_SECONDS - max(age, 0))
        last = systemctl.show(unit)
    running = last["ActiveState"] in _RUNNING
    if last["SubState"].startswith("auto-restart") or (
        running and last.get("InvocationID") != first.get("InvocationID")
    ):
        raise _unit_error(unit, "keeps crashing")
    if not running:
        result = last.get("Result", "success")
        raise _unit_error(unit, "stopped right after its start" if result == "success" else f"failed ({result})")


def _stop(progress: Progress, unit: str) -> None:
    if systemctl.show(unit)["ActiveState"] in _AT_REST:
        return
    if not progress.check:
        notebook.current.keep(f"active:{unit}", True)
        systemctl.tell("stop", "--", unit)
    progress.changes.append(f"systemctl stop {unit}\n")
    if not progress.check and systemctl.show(unit)["ActiveState"] not in _AT_REST:
        raise _unit_error(unit, "is running again after its stop, so something else starts it")


def _missing(progress: Progress, unit: str) -> None:
    """In check mode it is no error, as the config that brings the unit has not run either."""
    message = f"The host has no unit {unit}. Correct the name, or install it first."
    if not progress.check:
        raise KeelError(reason="UnitNotFound", message=message)
    if message not in progress.warnings:
        progress.warnings.append(message)


def _refuse_alias(unit: str, found: str) -> None:
    if found == "alias":  # Disabling would take the name away, and a mask would leave the real unit free.
        message = f"{unit} is an alias of {_real_name(unit)}. Give that name to disable or mask it."
        raise KeelError(reason="UnitNotSwitchable", message=message)


def _real_name(alias: str) -> str:
    links = (path for directory in _UNIT_DIRECTORIES if os.path.islink(path := f"{directory}/{alias}"))
    return os.path.basename(os.path.realpath(next(links, alias)))


def _unit_error(unit: str, fault: str) -> KeelError:
    return KeelError(reason="UnitFailed", message=f"{unit} {fault}. See `journalctl -u {unit}` on the node.")
