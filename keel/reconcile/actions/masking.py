"""Results with nothing in them that could hold a Secret."""

import dataclasses
import re
from collections.abc import Sequence

from keel.engine.request import EnsureResult
from keel.host import diffs
from keel.state.secret_values import HIDDEN

# A built-in type's message for these names only the pod's settings or a path, which never comes from a Secret.
_HARMLESS = frozenset(
    "DiskFull HostPIDMissing HostRootMissing NotARegularFile NotPermitted NotPrivileged PathIsMountPoint PathIsSymlink "  # noqa: SIM905
    "PermissionDenied ReadOnlyFilesystem".split()
)
_HIDDEN_REQUEST = "The host needs a reboot. The cause is hidden, as it may hold a Secret."
# How the built-in type for scripts begins a failure, before it quotes anything.
_SCRIPT_ENDING = re.compile(r"[a-z, ]+ (exited with|was killed by signal) \d{1,3}\b")


def without_output(result: EnsureResult, declared: Sequence[str] = (), *, built_in: bool) -> EnsureResult:
    message = result.message
    if not result.ok and not (built_in and result.reason in _HARMLESS):
        message = (
            f"The run failed with {result.reason}{_ending(result, built_in=built_in)}. "
            "Its output is hidden, as it may hold a Secret. "
            "To see it, try the config on another path, with a stand-in value from a ConfigMap."
        )
    detail = f"Origin: {result.origin}" if result.origin else ""
    reboots = tuple(dataclasses.replace(each, message=_HIDDEN_REQUEST) for each in result.reboots)
    packages = tuple(dict.fromkeys(f"{each[:1]}{HIDDEN} {HIDDEN}" for each in result.packages))
    result = dataclasses.replace(result, packages=packages, paths=())
    return dataclasses.replace(
        without_diff(result, declared), message=message, detail=detail, warnings=(), notices=(), reboots=reboots
    )


def _ending(result: EnsureResult, *, built_in: bool) -> str:
    is_a_scripts = built_in and result.reason in ("ScriptFailed", "CheckStillFails")
    if is_a_scripts and (found := _SCRIPT_ENDING.match(result.message)):
        return f": {found[0]}"
    return f": exit status {result.exit_status}" if result.exit_status else ""


def without_diff(result: EnsureResult, declared: Sequence[str] = ()) -> EnsureResult:
    """Keep only the names of the changed files among the `declared` paths, which never come from a Secret."""
    hidden = "The content differs, and is hidden because it may hold a Secret."
    named = [diffs.of_entry(path, (), [hidden]) for path in dict.fromkeys(declared) if f"+++ {path}\n" in result.diff]
    diff = ("".join(named) or f"{hidden}\n") if result.diff else ""
    return dataclasses.replace(result, diff=diff)
