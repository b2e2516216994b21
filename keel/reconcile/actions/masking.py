"""Results with nothing in them that could hold a Secret."""

import dataclasses

from keel.engine.request import EnsureResult

# A built-in type's message for these names only the pod's settings or a path, which never comes from a Secret.
_HARMLESS = frozenset(
    "DiskFull HostPIDMissing HostRootMissing NotARegularFile NotPermitted NotPrivileged PathIsMountPoint PathIsSymlink "  # noqa: SIM905
    "PermissionDenied ReadOnlyFilesystem".split()
)


def without_output(result: EnsureResult, *, built_in: bool) -> EnsureResult:
    message = result.message
    if not result.ok and not (built_in and result.reason in _HARMLESS):
        message = (
            f"The run failed with {result.reason}. Its output is hidden, as it may hold a Secret. "
            "To see it, try the config on another path, with a stand-in value from a ConfigMap."
        )
    detail = f"Origin: {result.origin}" if result.origin else ""
    return dataclasses.replace(without_diff(result), message=message, detail=detail, warnings=(), notices=())


def without_diff(result: EnsureResult) -> EnsureResult:
    diff = "The content differs, and is hidden because it may hold a Secret.\n" if result.diff else ""
    return dataclasses.replace(result, diff=diff)
