"""Ask and tell the host's systemd. Without a running one, only unit files can be worked on.

A function that takes no root or `runner` is for a process that has entered the host.
"""

import shlex
import shutil
from collections.abc import Callable
from pathlib import Path

from keel.errors import KeelError
from keel.host import direct, enter, paths

RUNNING = ("active", "reloading", "refreshing")
AT_REST = ("inactive", "failed")
COMMAND = ("systemctl", "--no-ask-password", "--no-pager")
ENVIRONMENT = {"SYSTEMD_IGNORE_CHROOT": "1", "SYSTEMD_IN_CHROOT": "0", "SYSTEMD_COLORS": "0", "LC_ALL": "C"}
_ROOT = Path("/")
_PROPERTIES = (
    "LoadState,LoadError,ActiveState,SubState,InvocationID,Type,RemainAfterExit,Result,ConditionResult,"
    "ActiveEnterTimestampMonotonic,NeedDaemonReload,DropInPaths,RefuseManualStart,CanStop,TriggeredBy,UpheldBy,WantedBy,"
    "Requires,BindsTo,RequiredBy,BoundBy,ConsistsOf,Job,ConditionTimestampMonotonic,Id,NRestarts,ExecMainCode,"
    "ExecMainStatus,Conflicts,ConflictedBy,PropagatesStopTo,StopPropagatedFrom"
)


def runs_in(root: Path) -> bool:
    """Return whether systemd is the PID 1 of this very root."""
    return _has_a_systemds_run(root) and enter.is_live(root) and paths.read_text(root, "/proc/1/comm") == "systemd\n"


def refuse_foreign(root: Path, consequence: str) -> None:
    """Raise KeelError if systemctl, run in this root, would act on another's units, as from a chroot."""
    if _has_a_systemds_run(root) and not runs_in(root):
        raise KeelError(
            reason="SystemdUnavailable",
            message=f"{consequence}: the root is not the one that the systemd in its /run runs, as in a chroot. "
            "Unmount its /run, or give the booted host's root with its /proc.",
        )


def _has_a_systemds_run(root: Path) -> bool:
    return paths.is_directory(root, "/run/systemd/system")


def is_running() -> bool:
    return runs_in(_ROOT)


def require_for(unit: str, active: bool | None) -> None:
    """Refuse a live state that cannot be had or checked. In a root that is not booted, every unit is stopped."""
    if active is None or is_running():
        return
    refuse_foreign(_ROOT, f"{unit} cannot be {'started' if active else 'stopped'}")
    if active or enter.is_live(_ROOT):
        raise KeelError(
            reason="SystemdUnavailable",
            message=f"No systemd is running on the host, so {unit} cannot be {'started' if active else 'stopped'}. "
            "Check the host root, or leave this node out of the selector.",
        )


def require_installed() -> None:
    if not shutil.which("systemctl"):
        message = "The host has no systemctl. Install systemd, or leave this node out of the selector."
        raise KeelError(reason="HostCommandMissing", message=message)


def run(*arguments: str) -> direct.Result:
    require_installed()
    offline = [] if is_running() else ["--root=/"]
    return direct.run([*COMMAND, *offline, *arguments], ENVIRONMENT)


def tell(*arguments: str, runner: Callable[..., direct.Result] = run) -> str:
    """Return standard output, or raise the failure."""
    if (done := runner(*arguments)).status:
        raise failure(arguments[0], done)
    return done.stdout


def show(unit: str, runner: Callable[..., direct.Result] = run) -> dict[str, str]:
    lines = tell("show", f"--property={_PROPERTIES}", "--", unit, runner=runner).splitlines()
    shown = {name: value for name, _, value in (line.partition("=") for line in lines)}
    if "ActiveState" not in shown:
        raise ignored(unit)
    return shown


def ignored(subject: str) -> KeelError:
    message = f"systemctl ignored the call for {subject}. Check that the host's systemd can be reached."
    return KeelError(reason="SystemdUnavailable", message=message)


def failure(verb: str, done: direct.Result) -> KeelError:
    lines = done.stderr.strip().splitlines() or [f"exit status {done.status}"]
    said = next((line for line in lines if line.startswith("Failed ")), lines[0])
    return KeelError(reason="SystemctlFailed", message=f"systemctl {verb} failed: {said}")


def related(shown: dict[str, str], *relations: str) -> list[str]:
    """Return the units in these properties. systemctl quotes a name that has an escape, as a shell would."""
    words = (word for relation in relations for word in shown.get(relation, "").split())
    return sorted({shlex.split(word)[0] if word.startswith('"') else word for word in words})


def load_fault(shown: dict[str, str]) -> str | None:
    """Return why systemd cannot load the unit. A drop-in may come before its unit, so a missing one is no fault."""
    if shown["LoadState"] not in ("bad-setting", "error"):
        return None
    return shown.get("LoadError", "").partition('"')[2].rstrip('".') or shown["LoadState"]


def file_state(unit: str) -> str:
    """Return the word of `is-enabled`. Before systemd 253 it has none for a missing unit."""
    done = run("is-enabled", "--", unit)
    if words := done.stdout.split():
        return words[-1]
    if "No such file or directory" in done.stderr and "connect" not in done.stderr:
        return "not-found"
    raise failure("is-enabled", done)
