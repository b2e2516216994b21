"""The type service. `systemctl` can exit 0 having done nothing, so each step ends with a look at the unit."""

import contextlib
import os
import re
import time
from collections.abc import Callable
from pathlib import Path

from keel.api.validation import units
from keel.builtin.shared import unit_checks, unit_settings
from keel.builtin.shared.report import Report
from keel.errors import KeelError
from keel.host import systemctl
from keel.state import revert_notes

RELOAD = "systemctl daemon-reload\n"
_STAY_UP_SECONDS = 2.0


def ensure(report: Report, unit: str, *, state: str | None, enabled: bool | None, masked: bool | None) -> None:
    unit = units.normalize(unit)
    active = state == "started" if state else not masked
    want(unit, active=active, enabled=enabled, masked=masked)
    systemctl.require_for(unit, active)
    found = systemctl.file_state(unit)
    if masked:
        unit_checks.require_maskable(unit)
    elif masked is False and found in unit_checks.MASKED:
        unit_checks.require_unmaskable(report, unit, enabled=enabled, active=active)
    if not (masked or active) and (masked is False or found not in unit_checks.MASKED):
        unit_checks.refuse_upheld(unit)

    if masked is False and _unmask(report, unit) and report.check:
        return  # The mask hides all else about the unit.
    if not (masked or active or enabled) and found == "not-found":
        report.warn(f"The host has no file for {unit}. Check the name if it should have one.")
    if masked:
        _stop_and_mask(report, unit, enabled)
        return
    switch(report, unit, enabled=enabled, active=active)
    if not active:
        unit_checks.name_activators(report, unit)


def prepare_rollback(unit: str) -> None:
    """Note whether the unit runs. An earlier step can start or stop it, and fail before the unit's own has begun."""
    unit, notes = units.normalize(unit), revert_notes.current
    if "@." in unit or not systemctl.is_running():
        return
    shown = systemctl.show(unit)
    running = shown["ActiveState"] in systemctl.RUNNING
    # What a timer or a socket starts comes and goes by itself, as does a one-shot unit.
    passes = shown.get("Type") == "oneshot" and shown.get("RemainAfterExit") != "yes"
    if running or (shown["ActiveState"] in systemctl.AT_REST and not (passes or shown.get("TriggeredBy"))):
        notes.keep_for_a_rollback(f"{revert_notes.UNIT}:{unit}", running, left=notes.data.sensitive)


def wind_down(report: Report) -> None:
    """Stop and disable what the config started and enabled, while the files that say how are still there."""
    for kind in ("active", "enabled"):
        for unit, note in revert_notes.current.of_kind(kind).items():
            if note.found:
                continue
            if systemctl.file_state(unit) != "not-found":
                switch(report, unit, **{kind: False})
            elif is_rolling_back():  # The host has removed its file already.
                (_stop if kind == "active" else _remove_dead_links)(report, unit)


def revert(report: Report) -> None:
    """Put back the rest: masks, and what the config disabled and stopped."""
    masks = revert_notes.current.of_kind("masked")
    if is_rolling_back() and revert_notes.current.of_kind("active") and systemctl.is_running():
        systemctl.tell("daemon-reload")  # The files of other steps have gone back.
    for unit in (unit for unit, note in masks.items() if not note.found):
        _unmask(report, unit)
    for kind in ("enabled", "active"):
        for unit in (unit for unit, note in revert_notes.current.of_kind(kind).items() if note.found):
            if kind == "active" and (first := revert_notes.current.of_kind(revert_notes.UNIT).get(unit)):
                if first.found:
                    with contextlib.suppress(KeelError):  # Its package may not be back yet. The agent tries last.
                        switch(report, unit, active=True)
            elif (state := systemctl.file_state(unit)) in ("not-found", "masked"):
                report.kept.append(f"{unit} was {kind}, but it is {state} now.")
            else:
                switch(report, unit, **{kind: True})
    for unit in (unit for unit, note in masks.items() if note.found):
        _mask(report, unit)
    for unit, note in revert_notes.current.of_kind("runtime").items():
        if systemctl.file_state(unit) != note.found:
            off, on = ("unmask", "mask") if note.found in unit_checks.MASKED else ("disable", "enable")
            systemctl.tell(off, "--", unit)
            systemctl.tell(on, "--runtime", "--", unit)
            report.add(f"systemctl {on} --runtime {unit}\n", restart=False)


def is_rolling_back() -> bool:
    return revert_notes.current.data.rollback == "running"


def remember(side: str, unit: str, found: bool) -> None:
    """A rollback keeps its notes from one run to the next, and must not take its own work for the change's."""
    if not is_rolling_back():
        revert_notes.current.keep(f"{side}:{unit}", found)


def _remove_dead_links(report: Report, unit: str) -> None:
    names = {unit, re.sub(r"@.*\.", "@.", unit)}
    for link in (*Path(unit_settings.PERSISTENT).glob("*"), *Path(unit_settings.PERSISTENT).glob("*/*")):
        is_dead = link.is_symlink() and not link.exists() and link.readlink().name in names
        if is_dead and (link.name == unit or "@" not in unit):
            link.unlink()
            report.add(f"remove {link}\n")


def want(unit: str, **sides: bool | None) -> None:
    revert_notes.current.want(*(f"{side}:{unit}" for side, wanted in sides.items() if wanted is not None))


def switch(report: Report, unit: str, *, enabled: bool | None = None, active: bool | None = None) -> None:
    """Enable or disable the unit, and start or stop it. None leaves that side alone."""
    unit_checks.as_loaded(report, unit, enabled=enabled, active=active)
    if enabled:
        if (found := systemctl.file_state(real := unit_checks.real_name(unit))) != "enabled":
            _change_links(report, "enable", real, found, lambda now: now == "enabled")
    elif enabled is False:
        _disable(report, unit)
    if active:
        _start(report, unit)
    elif active is False:
        _stop(report, unit)
        _require_stopped(report, unit)


def _stop_and_mask(report: Report, unit: str, enabled: bool | None) -> None:
    unit_checks.as_loaded(report, unit, enabled=enabled, active=False)
    if enabled is False:
        _disable(report, unit)
    _stop(report, unit)  # The mask will hide its ExecStop.
    _mask(report, unit)
    if not report.check:
        _stop(report, unit)  # Another unit may have started it in between.
    _require_stopped(report, unit)


def _disable(report: Report, unit: str) -> None:
    found = systemctl.file_state(unit)
    if found in ("enabled", "enabled-runtime"):
        outside = _linked_file(unit)
        _change_links(report, "disable", unit, found, lambda now: not now.startswith("enabled"))
        if outside and not report.check:  # `disable` also removes the link through which systemd finds the unit.
            systemctl.tell("link", "--", outside)
    elif why := unit_checks.NOT_SWITCHABLE.get(found):
        report.warn(f"{unit} has nothing to disable: {why}. Other units can start it.")


def _linked_file(unit: str) -> str | None:
    """Return the unit's file if `systemctl link` has brought it in from elsewhere."""
    target = os.path.realpath(f"{unit_settings.PERSISTENT}/{unit}")
    outside = os.path.dirname(target) not in map(os.path.realpath, unit_settings.DIRECTORIES)
    return target if outside and os.path.basename(target) == unit else None


def _mask(report: Report, unit: str) -> None:
    if (found := systemctl.file_state(unit)) != "masked":
        _change_links(report, "mask", unit, found, lambda now: now == "masked")
    _load_mask(report, unit, masked=True)


def _unmask(report: Report, unit: str) -> bool:
    if (found := systemctl.file_state(unit)) in unit_checks.MASKED:
        _change_links(report, "unmask", unit, found, lambda now: now not in unit_checks.MASKED)
        return True
    return _load_mask(report, unit, masked=False)


def _load_mask(report: Report, unit: str, *, masked: bool) -> bool:
    """Load a link that was made without a reload. If a run died between the two, the journal has its restart."""
    if not systemctl.is_running() or (systemctl.show(unit)["LoadState"] == "masked") == masked:
        return False
    report.add(RELOAD, restart=False)
    if not report.check:
        systemctl.tell("daemon-reload")
    return True


def _change_links(report: Report, verb: str, unit: str, before: str, is_right: Callable[[str], bool]) -> None:
    step = f"systemctl {verb} {unit}\n"
    if report.check:
        report.add(step)
        return
    side, was_on = "masked" if verb.endswith("mask") else "enabled", verb in ("disable", "unmask")
    remember(side, unit, was_on)
    if before.endswith("-runtime"):
        revert_notes.current.keep_for_a_rollback(f"runtime:{unit}", before)
    if revert_notes.current.data.rollback == "armed" and systemctl.is_running() and "@." not in unit:
        _note_what_a_boot_would_change(unit, starts_at_boot=verb in ("enable", "unmask"))
    done = systemctl.run(verb, "--", unit)
    after = systemctl.file_state(unit)
    if was_on and after.endswith("-runtime") and not is_right(after):
        done = systemctl.run(verb, "--runtime", "--", unit)
        after = systemctl.file_state(unit)
    if after != before or "Created symlink" in done.stderr:
        report.add(step)
    if done.status:
        raise systemctl.failure(verb, done)
    if not is_right(after):
        message = f"{unit} is {after} after systemctl {verb}. See `systemctl cat {unit}` on the node."
        raise KeelError(reason="UnitNotSwitchable", message=message)


def _note_what_a_boot_would_change(unit: str, *, starts_at_boot: bool) -> None:
    """If the node reboots before the rollback, the new links decide whether the unit runs."""
    if _is_stopped(unit) == starts_at_boot:
        revert_notes.current.keep_for_a_rollback(f"active:{unit}", not starts_at_boot)


def _start(report: Report, unit: str) -> None:
    shown, step = systemctl.show(unit), f"systemctl start {unit}\n"
    if shown["ActiveState"] in systemctl.RUNNING:
        if not report.check:
            _require_steady(unit, shown)  # A unit that keeps crashing is up for a moment each time.
        return
    if not report.check:
        remember("active", unit, shown["ActiveState"] not in systemctl.AT_REST)
        if revert_notes.current.data.rollback == "armed":
            report.add("")  # A start that fails can leave the unit restarting for ever.
        systemctl.run("reset-failed", "--", unit)  # Clears the start limit. It fails for a unit not in memory.
        done = systemctl.run("start", "--", unit)
        shown = systemctl.show(unit)
        if done.status and shown.get("Result", "success") == "success":
            raise systemctl.failure("start", done)
        if not done.status and shown["ActiveState"] == "inactive" and shown.get("ConditionResult") == "no":
            raise _unit_error(unit, "is not running after its start: a condition is not met, or it ended at once")
        _require_steady(unit, shown)
    report.add(step)


def _require_steady(unit: str, first: dict[str, str]) -> None:
    last = first
    age = time.monotonic() - int(first.get("ActiveEnterTimestampMonotonic", "0")) / 1e6
    if first["SubState"] == "running" and unit.endswith(".service") and age < _STAY_UP_SECONDS:
        time.sleep(_STAY_UP_SECONDS - max(age, 0))
        last = systemctl.show(unit)
    running = last["ActiveState"] in systemctl.RUNNING
    if last["SubState"].startswith("auto-restart") or (
        running and last.get("InvocationID") != first.get("InvocationID")
    ):
        raise _unit_error(unit, "keeps crashing")
    if not running:
        result = last.get("Result", "success")
        raise _unit_error(unit, "stopped right after its start" if result == "success" else f"failed ({result})")


def _stop(report: Report, unit: str) -> None:
    if _is_stopped(unit):
        return
    unit_checks.name_dependents(report, unit)
    if not report.check:
        remember("active", unit, True)
        systemctl.tell("stop", "--", unit)
    report.add(f"systemctl stop {unit}\n")


def _require_stopped(report: Report, unit: str) -> None:
    if not report.check and not _is_stopped(unit):
        shown = systemctl.show(unit)
        starters = " or ".join(systemctl.related(shown, "TriggeredBy", "UpheldBy"))
        raise _unit_error(unit, f"is running again after its stop, so {starters or 'something else'} starts it")


def _is_stopped(unit: str) -> bool:
    return not systemctl.is_running() or systemctl.show(unit)["ActiveState"] in systemctl.AT_REST


def _unit_error(unit: str, fault: str) -> KeelError:
    return KeelError(reason="UnitFailed", message=f"{unit} {fault}. See `journalctl -u {unit}` on the node.")
