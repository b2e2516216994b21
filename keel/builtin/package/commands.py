"""The host's programs: run directly, or in a systemd unit that outlives the pod and its memory limit."""

import functools
import os
import shlex
import shutil
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from keel.errors import KeelError
from keel.host import direct, enter, output, package_locks

UNIT = package_locks.UNIT
_DIRECTORY = Path("/run/keel-package")
_MOST_OUTPUT = 1 << 20  # Of a transaction, whose packages' scripts can print anything.
_POLL_SECONDS = 0.2
_SECONDS_FOR_SYSTEMD_TO_ANSWER = 120


def detached(argv: Sequence[str], environment: Mapping[str, str]) -> direct.Result:
    if not _has_systemd():
        return direct.run(argv, environment, _MOST_OUTPUT)
    wait_for_unit()
    shutil.rmtree(_DIRECTORY, ignore_errors=True)
    _DIRECTORY.mkdir(mode=0o700)
    # A proxy's address can hold a password, so it goes in a script that removes itself, not in the unit's properties.
    exports = (f"export {shlex.quote(f'{name}={value}')}" for name, value in {**os.environ, **environment}.items()
               if name.isidentifier())  # fmt: skip
    command = f"{shlex.join(argv)} >{_DIRECTORY}/stdout 2>{_DIRECTORY}/stderr"
    script = _DIRECTORY / "script"
    script.write_text("\n".join(['rm -f "$0"', *exports, command, f"echo $? >{_DIRECTORY}/status\n"]))
    try:
        started = direct.run(["systemd-run", f"--unit={UNIT}", *_unit_options(), "/bin/sh", str(script)], {})
        wait_for_unit()  # systemd-run returns early if the transaction restarts D-Bus.
        if not (status := read(_DIRECTORY / "status").strip()):
            cause = " ".join(started.stderr.split())[:200] or "it was ended"
            raise KeelError(
                reason="PackageManagerFailed",
                message=f"{argv[0]} did not finish in {UNIT}: {cause}. See journalctl -u {UNIT} on the host.",
            )
        with open(_DIRECTORY / "stdout", "rb") as stdout, open(_DIRECTORY / "stderr", "rb") as stderr:
            return direct.Result(
                int(status), output.read_file(stdout, _MOST_OUTPUT), output.read_file(stderr, _MOST_OUTPUT)
            )
    finally:
        shutil.rmtree(_DIRECTORY, ignore_errors=True)


def wait_for_unit() -> None:
    """Return once no command is running in the unit, not even one that an earlier pod started."""
    answered = time.monotonic()
    while _has_systemd():
        shown = direct.run(["systemctl", "show", "--property=ActiveState", UNIT], {})
        state = shown.stdout.strip().removeprefix("ActiveState=")
        if state == "failed":
            direct.run(["systemctl", "reset-failed", UNIT], {})
        if state in ("inactive", "failed"):
            return
        if state:
            answered = time.monotonic()
        elif time.monotonic() > answered + _SECONDS_FOR_SYSTEMD_TO_ANSWER:  # It is silent while it is upgraded.
            raise KeelError(reason="SystemdUnavailable", message="The host's systemd does not answer. Check the host.")
        time.sleep(_POLL_SECONDS)


def read(path: Path | str) -> str:
    try:
        return Path(path).read_text(errors="replace")
    except FileNotFoundError:
        return ""


def _has_systemd() -> bool:
    return os.path.isdir("/run/systemd/system") and enter.is_live(Path("/"))


@functools.cache
def _unit_options() -> list[str]:
    # KillMode spares a daemon that a package's script starts by itself.
    options = ["--quiet", "--description=Keel's package transaction", "--property=KillMode=process"]
    # --wait needs D-Bus and systemd 232. Without it, wait_for_unit does all the waiting.
    if os.path.exists("/run/dbus/system_bus_socket") and "--wait" in direct.run(["systemd-run", "--help"], {}).stdout:
        options.append("--wait")
    return options
