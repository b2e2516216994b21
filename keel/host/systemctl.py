"""Ask and tell systemd, from inside the host. Without a running systemd, only unit files can be worked on."""

import shlex
import shutil
from pathlib import Path

from keel.builtin.package import commands
from keel.errors import KeelError
from keel.host import enter, systemd

RUNNING = ("active", "reloading", "refreshing")
AT_REST = ("inactive", "failed")
_ROOT = Path("/")
_PROPERTIES = (
    "LoadState,LoadError,ActiveState,SubState,InvocationID,Type,RemainAfterExit,Result,ConditionResult,"
    "ActiveEnterTimestampMonotonic,NeedDaemonReload,DropInPaths,RefuseManualStart,CanStop,TriggeredBy,UpheldBy,WantedBy,"
    "Requires,BindsTo,RequiredBy,BoundBy,ConsistsOf"
)


def is_running() -> bool:
    return systemd.runs_in(_ROOT)


def require_for(unit: str, active: bool | None) -> None:
    """Refuse a live state that cannot be had or checked. In a root that is not booted, every unit is stopped."""
    if active is None or is_running():
        return
    systemd.refuse_foreign(_ROOT, f"{unit} cannot be {'started' if active else 'stopped'}")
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


def run(*arguments: str) -> commands.Result:
    require_installed()
    offline = [] if is_running() else ["--root=/"]
    return commands.direct(["systemctl", "--no-ask-password", "--no-pager", *offline, *arguments], systemd.ENVIRONMENT)


def tell(*arguments: str) -> None:
    if (done := run(*arguments)).status:
        raise failure(arguments[0], done)


def failure(verb: str, done: commands.Result) -> KeelError:
    lines = done.stderr.strip().splitlines() or [f"exit status {done.status}"]
    said = next((line for line in lines if line.startswith("Failed ")), lines[0])
    return KeelError(reason="SystemctlFailed", message=f"systemctl {verb} failed: {said}")


def show(unit: str) -> dict[str, str]:
    done = run("show", f"--property={_PROPERTIES}", "--", unit)
    if done.status:
        raise failure("show", done)
    shown = {name: value for name, _, value in (line.partition("=") for line in done.stdout.splitlines())}
    if "ActiveState" not in shown:
        message = f"systemctl ignored the call for {unit}. Check that the host's systemd can be reached."
        raise KeelError(reason="SystemdUnavailable", message=message)
    return shown


def related(shown: dict[str, str], *relations: str) -> list[str]:
    """Return the units in these properties. systemctl quotes a name that has an escape, as a shell would."""
    words = (word for relation in relations for word in shown.get(relation, "").split())
    return sorted({shlex.split(word)[0] if word.startswith('"') else word for word in words})


def load_fault(shown: dict[str, str]) -> str | None:
    """A drop-in may come before its unit, so a missing unit is no fault."""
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
