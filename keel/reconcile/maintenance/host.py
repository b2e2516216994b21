"""The host's reboot and its trial boot, for the agent and for `keel apply`."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import structlog

from keel.api.v1 import status
from keel.boot.trial import Trial
from keel.errors import CancelledError, KeelError
from keel.host import facts as host_facts
from keel.host import reboot, systemd
from keel.reconcile import reboots
from keel.rollback import transaction
from keel.state import directory as state_directory
from keel.state import history
from keel.state.journal import Journal, Reboots, Record, RolledBack
from keel.state.secret_values import SecretValues

_FAILURES = {
    "fell_back": ("TrialBootFailed", "The trial boot was not committed, and the host has booted its old entry again."),
    "not_started": (
        "TrialNotStarted",
        "The host booted its old entry, and not the trial. Either GRUB cannot write /boot/grub/keel.env, or the reboot "
        'went past GRUB, as with kexec. Fix that and use keel run, or set trial: "false".',
    ),
}
_NEVER_RAN = "Keel never ran on it: the kernel, the initramfs or the kubelet did not come up."
_PIN_STAYS = (
    "GRUB's default entry is not known to boot, so the node stays pinned to its last good boot until a trial passes. "
    "To end that, remove Keel's block from /boot/grub/custom.cfg."
)

log = structlog.get_logger()


class Host:
    """Methods that write take the state directory's lock, and raise KeelError if they fail."""

    def __init__(self, root: Path, state_dir: Path, cancelled: Callable[[], bool]) -> None:
        self.root = root
        self._state_dir = state_dir
        self._cancelled = cancelled
        self._journal = Journal(state_dir)
        self._trial = Trial(root)
        self._has_warned_of_the_pin = False
        self._rebooting_for: dict[str, Reboots] = {}
        self._said_of_the_reboot: set[history.Entry] = set()

    def is_shutting_down(self) -> bool:
        return systemd.is_host_shutting_down(self.root)

    def needs_a_reboot(self, key: str, boot_id: str) -> bool:
        record = self._journal.read(key)
        return bool(record and record.needs_a_reboot(boot_id))

    def why_busy(self) -> str:
        return "a rollback that is still open" if transaction.any_open(self._state_dir) else reboot.busy(self.root)

    def pin(self) -> None:
        """A type that needs the pin makes it again, so a failure is left for its run to report."""
        with self._locked(), contextlib.suppress(KeelError):
            self._trial.pin()

    def call_off_trial(self) -> None:
        """Leave no trial armed, and no untried change behind a pin that nothing would end.

        Anyone's reboot would begin that trial, and its timer would then reboot a node in service.
        """
        if self._trial.state() not in ("pinned", "armed"):
            return
        with self._locked():
            self._trial.release()
            if self._trial.state() != "none":
                self._trial.restore()
                for record in self._records():
                    self._amend(record, requested=False, on_trial=False)

    def prepare_reboot(self, configs: Sequence[str], seconds: float) -> list[str]:
        """Arm the trial, and journal that the next boot is for these configs. Return those that the trial is for."""
        with self._locked():
            known = {key: each for key in configs if (each := self._journal.read(key)) and each.reboots}
            on_trial = [key for key, each in known.items() if each.reboots and _wants_a_trial(each.reboots)]
            for key, record in known.items():
                self._amend(record, requested=True, on_trial=key in on_trial, trial_problem=_NEVER_RAN)
            try:
                if on_trial:
                    self._trial.pin()
                    self._trial.arm(seconds)
                elif self._trial.state() == "pinned":
                    self._trial.release()
            except KeelError:
                for record in known.values():
                    self._journal.write(record)
                raise
        self._rebooting_for = {key: each.reboots for key, each in known.items() if each.reboots}
        return on_trial

    def reboot(self) -> None:
        with self._locked():  # No other Keel is in the middle of a change.
            self._record_the_reboot()  # First, since this process may not outlast the request.
            try:
                reboot.request(self.root)
            except KeelError as error:
                if not self.is_shutting_down():
                    self._record_the_reboot(error)
                raise

    def _record_the_reboot(self, error: KeelError | None = None) -> None:
        """The request is repeated until the host goes down, and is one entry for each config all the same."""
        boot_id, hide = host_facts.boot_id(self.root), SecretValues(self._state_dir).hide
        for key, known in self._rebooting_for.items():
            causes = " ".join(dict.fromkeys(each.message for each in known.pending.values()))
            entry = history.Entry(
                f"{boot_id} {key} {known.revision} {bool(error)}",
                key,
                "reboot-failed" if error else "reboot-requested",
                revision=known.revision,
                reason=error.reason if error else reboots.REQUIRED,
                message=status.one_line(hide(error.message if error else causes)),
            )
            if entry not in self._said_of_the_reboot:
                self._said_of_the_reboot.add(entry)
                history.append(self._state_dir, entry)

    def is_on_trial(self) -> bool:
        return self._trial.state() == "booted"

    def configs_on_trial(self) -> list[str]:
        return [each.config for each in self._records() if each.reboots and each.reboots.on_trial]

    def note_trial_problem(self, problem: str) -> None:
        """Keep what the trial lacks, for the message after the fall back."""
        with self._locked():
            for record in self._records():
                if record.reboots and record.reboots.on_trial and record.reboots.trial_problem != problem:
                    self._amend(record, trial_problem=problem)

    def commit_trial(self) -> bool:
        """Return False if the host's timer has won."""
        with self._locked():
            if committed := self._trial.commit():
                log.info("trial boot committed")
                for record in self._records():
                    self._amend(record, on_trial=False)
        return committed

    def end_a_failed_trial(self) -> list[str]:
        """After a fall back, fail the configs that the trial was for and restore the boot files. Return those."""
        if (state := self._trial.state()) not in _FAILURES:
            self._warn_of_a_pin()
            return []
        reason, message = _FAILURES[state]
        with self._locked():
            failed = []
            for record in self._records():
                if record.reboots and record.reboots.on_trial:
                    failed.append(record.config)
                    problem = record.reboots.trial_problem if state == "fell_back" else ""
                    self._fail(record, record.reboots, reason, f"{message} {problem}".strip())
                else:  # The old kernel and initramfs were no try of their change.
                    self._amend(record, requested=False)
            log.warning("the trial boot has failed", reason=reason, configs=failed)
            self._trial.restore()
            for key in failed if self._trial.is_guarding() else ():
                self._add_to_the_failure(key, _PIN_STAYS)
        return failed

    def _warn_of_a_pin(self) -> None:
        """It outlasts its config, and keeps out every later kernel."""
        is_pinned = self._trial.is_guarding()
        if is_pinned and not self._has_warned_of_the_pin:
            log.warning("the boot is pinned", message=_PIN_STAYS)
        self._has_warned_of_the_pin = is_pinned

    def _add_to_the_failure(self, key: str, sentence: str) -> None:
        if (record := self._journal.read(key)) and (undone := record.rolled_back):
            longer = undone.model_copy(update={"message": f"{undone.message} {sentence}"})
            self._journal.write(record.model_copy(update={"rolled_back": longer}))

    def _fail(self, record: Record, known: Reboots, reason: str, message: str) -> None:
        undone = RolledBack(
            revision=known.revision,
            role_digest=known.role_digest,
            run_request=known.run_request,
            reason=reason,
            message=message + (" What the config's other steps changed is still there." if known.has_steps else ""),
            is_whole=not known.has_steps,
        )
        kept = {} if known.has_steps else {"check": None, "observed": None}
        self._journal.write(
            record.model_copy(update={"rolled_back": undone, "reboots": None, "maintenance": None, **kept})
        )
        said = status.one_line(SecretValues(self._state_dir).hide(undone.message))
        entry = history.Entry(os.urandom(6).hex(), record.config, "rolled-back", revision=known.revision)
        history.append(self._state_dir, entry._replace(reason=reason, message=said))

    def _records(self) -> Iterator[Record]:
        return (each for key in self._journal.configs() if (each := self._journal.read(key)) and each.reboots)

    def _amend(self, record: Record, **fields: object) -> None:
        if record.reboots:
            self._journal.write(
                record.model_copy(update={"reboots": reboots.to_store(record.reboots.model_copy(update=fields))})
            )

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        with state_directory.lock(self._state_dir, self._cancelled) as held:
            if not held:
                raise CancelledError
            yield


def _wants_a_trial(known: Reboots) -> bool:
    return any(each.trial for each in known.pending.values())
