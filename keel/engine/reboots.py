"""The engine's side of a role's `reboot` tasks: what they are told before a run, and what its result says of them."""

import dataclasses
from pathlib import Path

from keel.api.v1 import maintenance
from keel.engine.request import EnsureRequest, EnsureResult, RebootRequest
from keel.host import facts
from keel.state import reboot_tasks

_UNCHECKED = "the tasks after the reboot"


class RebootTasks:
    """One run's. A request is raised by every run until its reboot, whether or not the task is reached again."""

    def __init__(self, root: Path, state_dir: Path | None, home: Path, request: EnsureRequest) -> None:
        self._check = request.check
        self._file = home / "reboots" / "run.json" if maintenance.may_reboot(request.disruption) else None
        self._note = reboot_tasks.path_for(state_dir or home, request.owner, f"{request.handlers_name} {request.tasks}")
        noted = reboot_tasks.load(self._note)
        boot_id = facts.boot_id(root) if noted or self._file else ""
        rebooted = {
            signal: each
            for signal, each in noted.items()
            if each.boot_id != boot_id or (signal in request.rebooted_for and not each.repeated)
        }
        self._run = reboot_tasks.Run(
            note="" if request.check else str(self._note),
            boot_id=boot_id,
            reverting=request.tasks != "main",
            rebooted_for=list(request.rebooted_for),
            waiting={signal: each for signal, each in noted.items() if signal not in rebooted},
            rebooted=rebooted,
        )

    @property
    def handlers_to_finish(self) -> set[str]:
        """Return the handlers whose reboot has come. They run once more, for their test_command and their notify."""
        runs = self._file and not self._check
        return {each.handler for each in self._run.rebooted.values() if runs and each.handler}

    def begin(self) -> dict[str, str]:
        """Return what the run's environment needs."""
        if not self._file:
            return {}
        reboot_tasks.save_run(self._file, self._run)
        return {reboot_tasks.PATH_VARIABLE: str(self._file)}

    def finish(self, result: EnsureResult) -> EnsureResult:
        if not result.ok:
            return result
        run = reboot_tasks.load_run(self._file) if self._file else self._run
        if run.rebooted and not (run.ended or self._check):
            reboot_tasks.save(self._note, run.waiting)
        asked = (RebootRequest(signal, each.message, observed=False) for signal, each in run.waiting.items())
        return dataclasses.replace(
            result,
            reboots=(*result.reboots, *asked),
            rebooted_for=tuple(dict.fromkeys(run.passed)),
            awaits_reboot=run.ended,
            unchecked=(*result.unchecked, _UNCHECKED) if run.ended and self._check else result.unchecked,
        )
