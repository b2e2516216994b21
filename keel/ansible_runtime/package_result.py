"""The result of a module that changes packages."""

from collections.abc import Mapping
from typing import Any

from keel.builtin.package import manager
from keel.builtin.package.model import PackageResult


def end(module: Any, outcome: PackageResult, summary: str = "", keys: Mapping[str, Any] | None = None) -> None:
    """End the module. `summary` begins the diff of a change, and `keys` are added to the result."""
    for warning in outcome.warnings:
        module.warn(warning)
    diff = outcome.diff + "".join(f"mark {name} as wanted\n" for name in outcome.marked)
    # As in the stock apt module, a mark alone is no change, so that it notifies no handler.
    result: dict[str, object] = {"changed": outcome.changed, "diff": {"prepared": diff and summary + diff}}
    result |= {"marked": outcome.marked, "cache_updated": outcome.refreshed, "keel_packages": outcome.moves}
    if diff:
        result["keel_needs_restart"] = outcome.needs_restart
    if isinstance(outcome.error, manager.CommandError):
        result["stdout"] = outcome.error.output
    result |= keys or {}
    if outcome.error:
        module.fail_json(**result | {"msg": outcome.error.message, "keel_reason": outcome.error.reason})
    module.exit_json(**result)
