"""The systemd units that run a rollback with no help from Keel: at a deadline, and at the next boot."""

import os
import time
from pathlib import Path

from keel.host import paths
from keel.host.systemd import Systemd
from keel.state import store

_PERSISTENT, _VOLATILE = "/etc/systemd/system", "/run/systemd/system"
_WANTS = f"{_PERSISTENT}/sysinit.target.wants"

# Every ordinary unit starts after sysinit.target, and the network's after network-pre.target.
# systemd-sysctl would set the values of a file that is about to go. Modules cannot wait, as mounts may need them.
# A `nofail` mount may come later than local-fs.target. Ordering after it could hang the boot or make a cycle, so the
# unit waits a while for the script, and the script for the copies.
_AT_BOOT = """\
[Unit]
Description=Roll back a change that Keel did not commit before the reboot
DefaultDependencies=no
After=local-fs.target systemd-remount-fs.service
Before=sysinit.target network-pre.target systemd-sysctl.service
Wants=network-pre.target

[Service]
Type=oneshot
TimeoutStartSec=5min
ExecStartPre=-/bin/sh -c 'n=30; until [ -e "$$0" ] || [ $$n = 0 ]; do sleep 1; n=$$((n - 1)); done' {script}
ExecStart=/bin/sh {script} boot
"""
_SERVICE = """\
[Unit]
Description=Roll back a change that Keel has not committed
DefaultDependencies=no
IgnoreOnIsolate=yes
After={name}-boot.service

[Service]
Type=oneshot
TimeoutStartSec={seconds}
ExecStart=/bin/sh {script} now
"""
# OnActiveSec would start afresh at each daemon-reload. The second trigger repeats a rollback that did not end.
_TIMER = """\
[Unit]
Description=Deadline for a change that Keel has not committed
DefaultDependencies=no
IgnoreOnIsolate=yes

[Timer]
OnStartupSec={seconds}
OnUnitInactiveSec=30
AccuracySec=1
"""


class RollbackUnits:
    """undo.sh removes them. Methods raise OSError or KeelError."""

    def __init__(self, root: Path, systemd: Systemd, name: str, script: str) -> None:
        self._root = root
        self._systemd = systemd
        self._name = name
        escaped = "".join(
            chr(byte) if 32 < byte < 127 and byte not in b"\"'\\" else f"\\x{byte:02x}" for byte in os.fsencode(script)
        )
        self._script = escaped.replace("%", "%%").replace("$", "$$")

    @property
    def makes_a_directory(self) -> bool:
        return not paths.is_directory(self._root, _WANTS)

    def arm(self, deadline: float, seconds_to_restore: int) -> None:
        """The deadline is on the monotonic clock."""
        at_boot = f"{self._name}-boot.service"
        self._write(f"{_PERSISTENT}/{at_boot}", _AT_BOOT.format(script=self._script))
        wants = paths.resolve(self._root, _WANTS)
        wants.mkdir(0o755, exist_ok=True)
        (wants / at_boot).symlink_to(f"../{at_boot}")
        store.sync(wants)
        store.sync(wants.parent)
        self._write_service(seconds_to_restore)
        since_startup = max(deadline, time.monotonic()) - self._systemd.started_at()
        self._write(f"{_VOLATILE}/{self._name}.timer", _TIMER.format(seconds=int(since_startup) + 1))
        self._systemd.start(f"{self._name}.timer", seconds=60)

    def run(self, seconds_to_restore: int) -> None:
        """Wait for the rollback, or for the one that is under way. It goes on if a restart kills this process."""
        self._write_service(seconds_to_restore)  # A reboot has erased it.
        self._systemd.start(f"{self._name}.service", seconds=seconds_to_restore + 30)

    def _write_service(self, seconds: int) -> None:
        text = _SERVICE.format(name=self._name, script=self._script, seconds=seconds)
        self._write(f"{_VOLATILE}/{self._name}.service", text)

    def _write(self, path: str, text: str) -> None:
        target = paths.resolve(self._root, path)
        if paths.read_text(self._root, path) == text:
            return
        with target.open("w") as file:
            os.fchmod(file.fileno(), 0o644)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
