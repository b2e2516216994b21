"""Make an Ansible module of a built-in type.

A module declares its params once, as the options of its DOCUMENTATION, which ansible-doc, AnsibleModule and the action
keel.host.builtin all read. An option is a string unless it has a type: `path` would expand $VAR and ~. One with no_log
arrives exactly as it was written, and is empty if it was left out.
"""

import base64
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from keel.builtin.shared.report import Report
from keel.errors import KeelError
from keel.host import atomic


def parse(module_class: Any, documentation: Mapping[str, Any], **rules: Any) -> Any:
    """Return an AnsibleModule. The module passes its own import of the class, which ansible-lint replaces."""
    spec = {name: each | {"options": each.get("suboptions")} for name, each in documentation["options"].items()}
    return module_class(spec, **{"supports_check_mode": True} | rules)


def run(
    module: Any, ensure: Callable[..., None], enter: Callable[[], Path] | None = None, *, catch_all: bool = False
) -> None:
    """Call `enter`, then `ensure` with a Report and the params, and end the module with that report.

    Keel takes a module that crashes to have changed the host. With `catch_all`, the report says whether it has.
    """
    params: dict[str, Any] = {
        name: _exact(value) if module.argument_spec[name].get("no_log") else value
        for name, value in module.params.items()
    }
    report = Report(check=module.check_mode, sensitive=params.pop("sensitive", False), wants_diff=module._diff)
    try:
        report.root = enter() if enter else report.root
        ensure(report, **params)
    except KeelError as error:
        if isinstance(error.__cause__, atomic.NotDurableError):
            report.add("")  # The file is in place, though perhaps not on the disk.
        detail = {"stdout": report.output} if report.output else {}
        module.fail_json(msg=error.message, keel_reason=error.reason, **_result(module, report), **detail)
    except Exception as error:
        if not catch_all:
            raise
        module.fail_json(msg=f"{type(error).__name__}: {error}", changed=report.changed)
    module.exit_json(**_result(module, report, *report.notices), keel_kept=report.kept, keel_notices=report.notices)


def _exact(sent: str | None) -> str:
    return base64.b64decode((sent or "").removeprefix("base64:")).decode(errors="surrogateescape")


def _result(module: Any, report: Report, *more_warnings: str) -> dict[str, Any]:
    for warning in (*report.warnings, *more_warnings):
        module.warn(warning)
    return {
        "changed": report.changed,
        "diff": {"prepared": report.diff if report.wants_diff else ""},
        "keel_needs_restart": report.needs_restart,
        "keel_packages": report.packages,
        **({"keel_changed_path": report.path} if report.path and report.changed else {}),
        "keel_reboots": list(report.reboots.values()),
        "keel_undone": sorted(report.undone),
        "keel_verified": report.verified,
    }
