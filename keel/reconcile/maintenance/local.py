"""What `keel apply` does about reboots: it ends an earlier trial boot, and makes one reboot if it is told to."""

import time
from collections.abc import Collection, Mapping
from datetime import timedelta
from pathlib import Path

from keel.api.v1.nodeconfig import NodeConfig
from keel.api.validation import duration
from keel.errors import KeelError
from keel.host import systemctl
from keel.reconcile.maintenance.host import Host
from keel.reconcile.outcome import Outcome
from keel.state import directory as state_directory

_POLL_SECONDS = 1


class LocalReboots:
    def __init__(self, root: Path, state_dir: Path | None) -> None:
        self._root = root.resolve()
        self._host = Host(self._root, state_directory.directory(self._root, state_dir), lambda: False)

    def before(self) -> None:
        self._host.end_a_failed_trial()

    def commit(self, outcomes: Mapping[str, Outcome]) -> bool:
        """Return whether a trial boot was committed. If this is one and it cannot be, raise KeelError."""
        if not self._host.is_on_trial():
            return False
        failed = [key for key, each in outcomes.items() if each.result == "error"]
        verified = {key for key, each in outcomes.items() if each.result == "success" and not each.restart_pending}
        missing = [key for key in self._host.configs_on_trial() if key not in verified]
        if failed or missing:
            cause = (
                f"{', '.join(failed)} failed"
                if failed
                else f"{', '.join(missing)} was not applied in this run, restarts included"
            )
            self._host.note_trial_problem(f"In keel apply, {cause}.")
        elif self._host.commit_trial():
            return True
        else:
            cause = "its time has run out"
        message = f"This boot is a trial, and is not committed, as {cause}. Unless it is, the host boots its old entry."
        raise KeelError(reason="TrialBootFailed", message=message)

    def reboot(self, configs: Collection[NodeConfig], outcomes: Mapping[str, Outcome], timeout: timedelta) -> bool:
        """Return whether a reboot has begun. If one is needed and cannot be made, raise KeelError."""
        allowed = (each.ref.key for each in configs if each.spec.may_reboot)
        keys = [key for key in allowed if outcomes[key].reboot_pending and outcomes[key].result == "success"]
        if not (keys and systemctl.runs_in(self._root)):  # A root that is not booted is only written to.
            return False
        if failed := [key for key, each in outcomes.items() if each.result == "error"]:
            message = f"The host is not rebooted, as {', '.join(failed)} failed. Fix that, and apply again."
            raise KeelError(reason="RebootFailed", message=message)
        deadline = time.monotonic() + timeout.total_seconds()
        while busy := self._host.why_busy():
            if time.monotonic() >= deadline:
                message = f"The host is not rebooted: it has waited {duration.format(timeout)} for {busy}."
                raise KeelError(reason="RebootFailed", message=message)
            time.sleep(_POLL_SECONDS)
        self._host.prepare_reboot(keys, timeout.total_seconds())
        try:
            self._host.reboot()
        except KeelError:
            if not self._host.is_shutting_down():
                self._host.call_off_trial()
            raise
        return True
