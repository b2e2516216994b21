"""Refuse a unit's state that cannot be had, before anything is changed. Check mode makes the same calls."""

import os

from keel.builtin.shared import unit_settings
from keel.builtin.shared.report import Report
from keel.errors import KeelError
from keel.host import systemctl

MASKED = ("masked", "masked-runtime")
NOT_SWITCHABLE = {
    "static": "it has no [Install] section",
    "indirect": "it is only enabled through other units",
    "generated": "a generator makes it",
    "transient": "it is transient",
}
_ONE_SHOT = (
    "is a one-shot that does not stay active, so every run would start it again. "
    "Give it RemainAfterExit=yes, or start it from a timer."
)
_NO_START = (
    "cannot be started by request, as with RefuseManualStart=yes. Start the unit that needs it, or leave it alone."
)
_NO_STOP = "cannot be stopped by request, as with RefuseManualStop=yes. Stop the unit that needs it, or leave it alone."


def as_loaded(report: Report, unit: str, *, enabled: bool | None, active: bool | None) -> None:
    """Judge the unit by systemd's word."""
    if active:
        _require_startable(report, unit)
    elif active is False and systemctl.is_running():
        shown = systemctl.show(unit)
        if shown["ActiveState"] not in systemctl.AT_REST and shown.get("CanStop") == "no":
            raise _not_switchable(unit, _NO_STOP)
    if enabled:
        _require_installable(report, unit)
    elif enabled is False:
        refuse_alias(unit)


def as_proposed(
    report: Report, unit: str, proposed: unit_settings.Proposed, *, enabled: bool | None, active: bool | None
) -> None:
    """Judge the unit by what its files are about to say."""
    if not enabled and active is None:
        return
    settings = unit_settings.read(unit, proposed)
    state = systemctl.show(unit)["ActiveState"] if systemctl.is_running() else "inactive"
    starting = active and state not in systemctl.RUNNING
    if settings.masked and (starting or enabled):
        raise masked_error(unit)
    if settings.path is None:
        if (starting or enabled) and _needs_a_file(unit):
            _missing(report, unit)
        return
    if enabled and not settings.can_be_enabled:
        raise _cannot_be_enabled(unit, "its [Install] section is missing, or names nothing that wants it")
    if starting and settings.is_on("Unit.RefuseManualStart"):
        raise _not_switchable(unit, _NO_START)
    if starting and settings.values.get("Service.Type") == "oneshot" and not settings.is_on("Service.RemainAfterExit"):
        raise _not_switchable(unit, _ONE_SHOT)
    if active is False and state not in systemctl.AT_REST and settings.is_on("Unit.RefuseManualStop"):
        raise _not_switchable(unit, _NO_STOP)


def require_maskable(unit: str) -> None:
    refuse_alias(unit)
    if unit_settings.is_mask(path := f"{unit_settings.PERSISTENT}/{unit}"):
        return
    if os.path.isdir(directory := os.path.dirname(path)) and not os.access(directory, os.W_OK):
        raise _not_switchable(unit, f"cannot be masked, as {directory} is read-only. Make it writable.")
    if os.path.lexists(path):
        fault = f'cannot be masked, as the mask would replace {path}. Set enabled: "false" and state: stopped instead.'
        raise _not_switchable(unit, fault)


def require_unmaskable(report: Report, unit: str, *, enabled: bool | None, active: bool | None) -> None:
    """Judge the unit that the mask hides."""
    links = (f"{directory}/{unit}" for directory in (unit_settings.PERSISTENT, unit_settings.VOLATILE))
    proposed = dict.fromkeys(filter(unit_settings.is_mask, links))
    if (beneath := unit_settings.read(unit, proposed)).masked:
        raise _not_switchable(unit, f"is masked by {beneath.path}, which systemctl unmask leaves. Remove that first.")
    as_proposed(report, unit, proposed, enabled=enabled, active=active)


def refuse_upheld(unit: str) -> None:
    if systemctl.is_running() and (upholders := _running(systemctl.show(unit), "UpheldBy")):
        names = " and ".join(upholders)
        raise _not_switchable(unit, f"cannot stay stopped, as {names} upholds it. Stop {names} first.")


def name_activators(report: Report, unit: str) -> None:
    """Say what will start a stopped unit again."""
    if not systemctl.is_running() or (shown := systemctl.show(unit))["LoadState"] == "masked":
        return
    related = systemctl.related(shown, "TriggeredBy")
    if triggers := [each for each in related if _is_running(each) or systemctl.file_state(each) == "enabled"]:
        names = " and ".join(triggers)
        report.notices.append(f"{names} will start {unit} again. Stop and disable {names} too.")
    # A target's wish is what `enabled` is about.
    if users := [each for each in _running(shown, "WantedBy") if not each.endswith(".target")]:
        report.notices.append(f"{unit} will start again with the next start of {' or '.join(users)}.")


def name_dependents(report: Report, unit: str) -> None:
    """Say what systemd is about to stop together with a unit."""
    if dependents := _running(systemctl.show(unit), "RequiredBy", "BoundBy", "ConsistsOf"):
        report.notices.append(f"Stopping {unit} also stops {' and '.join(dependents)}.")


def masked_error(unit: str) -> KeelError:
    message = f"{unit} is masked. Unmask it with masked: false in a config of the type service."
    return KeelError(reason="UnitMasked", message=message)


def real_name(unit: str) -> str:
    if systemctl.file_state(unit) != "alias":
        return unit
    links = (path for directory in unit_settings.DIRECTORIES if os.path.islink(path := f"{directory}/{unit}"))
    return os.path.basename(os.path.realpath(next(links, unit)))


def _require_startable(report: Report, unit: str) -> None:
    shown = systemctl.show(unit)
    if shown["ActiveState"] in systemctl.RUNNING:
        return
    if shown["LoadState"] == "masked":
        raise masked_error(unit)
    if shown["LoadState"] == "not-found":
        _missing(report, unit)
    elif fault := systemctl.load_fault(shown):
        message = f"systemd cannot load {unit} ({fault}). See `journalctl -u {unit}`."
        raise KeelError(reason="UnitInvalid", message=message)
    elif shown.get("RefuseManualStart") == "yes":
        raise _not_switchable(unit, _NO_START)
    elif shown.get("Type") == "oneshot" and shown.get("RemainAfterExit") == "no":
        raise _not_switchable(unit, _ONE_SHOT)
    for required in systemctl.related(shown, "Requires", "BindsTo"):
        theirs = systemctl.show(required)
        if theirs["ActiveState"] in systemctl.AT_REST and theirs["LoadState"] == "masked":
            raise masked_error(f"{required}, which {unit} requires,")
        if theirs["ActiveState"] in systemctl.AT_REST and theirs["LoadState"] == "not-found":
            _missing(report, f"{required}, which {unit} requires")


def _require_installable(report: Report, unit: str) -> None:
    unit = real_name(unit)
    found = systemctl.file_state(unit)
    if found in MASKED:
        raise masked_error(unit)
    if found == "not-found":
        _missing(report, unit)
    elif found in ("indirect", "linked", "linked-runtime", "enabled-runtime"):  # These words leave it open.
        as_proposed(report, unit, {}, enabled=True, active=None)
    elif found in NOT_SWITCHABLE:
        raise _cannot_be_enabled(unit, NOT_SWITCHABLE[found])


def _needs_a_file(unit: str) -> bool:
    """Tell whether it must have a file. systemd makes some units itself, and one for an init script with no unit."""
    name, _, kind = unit.rpartition(".")
    return kind not in ("slice", "device", "mount", "swap") and not os.path.exists(f"/etc/init.d/{name}")


def _running(shown: dict[str, str], *relations: str) -> list[str]:
    return list(filter(_is_running, systemctl.related(shown, *relations)))


def _is_running(unit: str) -> bool:
    return systemctl.show(unit)["ActiveState"] not in systemctl.AT_REST


def _missing(report: Report, unit: str) -> None:
    """Fail for a missing unit. Check mode only warns, as the config that brings the unit has not run either."""
    message = f"The host has no unit {unit}. Correct the name, or install it first."
    if not report.check:
        raise KeelError(reason="UnitNotFound", message=message)
    report.warn(message)


def refuse_alias(unit: str) -> None:
    # Disabling would take the name away, and a mask would leave the real unit free.
    if systemctl.file_state(unit) == "alias":
        raise _not_switchable(unit, f"is an alias of {real_name(unit)}. Give that name to disable or mask it.")


def _cannot_be_enabled(unit: str, why: str) -> KeelError:
    return _not_switchable(unit, f"cannot be enabled: {why}. Leave out enabled, or enable what starts it.")


def _not_switchable(unit: str, fault: str) -> KeelError:
    return KeelError(reason="UnitNotSwitchable", message=f"{unit} {fault}")
