"""Changes that an earlier process left open. Each is resumed or ended before any role runs."""

import time
from collections.abc import Callable

from keel import logs
from keel.errors import CancelledError, KeelError
from keel.reconcile import faults
from keel.reconcile.job import Job
from keel.reconcile.record import ConfigState
from keel.reconcile.steps.rollback import Rollbacks
from keel.rollback.transaction import Transaction

# A new agent learns of a config a moment before it has read that config's ConfigMaps and Secrets.
_SECONDS_TO_BECOME_DUE = 10

log = logs.logger


class Recovery:
    """Serves one pass, under the lock."""

    def __init__(self, rollbacks: Rollbacks, ledger_of: Callable[[str], ConfigState]) -> None:
        self._rollbacks = rollbacks
        self._ledger_of = ledger_of
        self._open = rollbacks.open()
        self._faults: dict[str, KeelError] = {}

    def resumer(self, jobs: list[Job], gather: Callable[[float], list[Job]]) -> Job | None:
        """Return the job that takes up an open change. With none, all are ended. `jobs` grows by those that join."""
        deadline = time.monotonic() + _SECONDS_TO_BECOME_DUE
        for change in filter(self._rollbacks.is_undecided, self._open):
            while all(job.resolved.ref.key != change.terms.config for job in jobs):
                if not (more := gather(deadline - time.monotonic())):
                    break
                jobs += more
            if job := next((job for job in jobs if self._rollbacks.resumes(job, change)), None):
                return job
        self._end(self._open)
        return None

    def before(self, job: Job) -> Transaction | None:
        """Return the change that this job resumes, and end every other.

        Raises:
            KeelError: One of this config's could not be ended.
        """
        resumed = next((change for change in self._open if self._rollbacks.resumes(job, change)), None)
        self._end([change for change in self._open if change is not resumed])
        if fault := self._faults.get(job.resolved.ref.key):
            raise fault
        return resumed

    def _end(self, changes: list[Transaction]) -> None:
        self._open = []
        for change in changes:
            key = change.terms.config
            try:
                if undone := self._rollbacks.end(change, self._ledger_of(key) if key else None):
                    log.warning("an open change was undone", config=key, reason=undone.reason, message=undone.message)
            except CancelledError:
                raise
            except Exception as error:
                self._faults[key] = faults.explain(error, [key])
                log.error("an open change was not ended", config=key, message=self._faults[key].message)
