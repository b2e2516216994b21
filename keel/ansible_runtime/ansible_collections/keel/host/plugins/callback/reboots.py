"""Ends the role where a task has asked for a reboot, with no rescue, always or handler."""

import functools
import os
from pathlib import Path
from typing import Any

from ansible.executor.play_iterator import FailedStates, IteratingStates, PlayIterator
from ansible.plugins.callback import CallbackBase

from keel.ansible_runtime import reboot_task
from keel.state import reboot_tasks

DOCUMENTATION = """
name: reboots
type: aggregate
short_description: End the role at a reboot task
description: The engine turns this on, and names its file in KEEL_REBOOT_TASKS if the config may reboot.
"""


class CallbackModule(CallbackBase):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "keel.host.reboots"
    CALLBACK_NEEDS_ENABLED = True

    def __init__(self) -> None:
        super().__init__()
        self.disabled = reboot_tasks.PATH_VARIABLE not in os.environ
        self._file = Path(os.environ.get(reboot_tasks.PATH_VARIABLE, ""))

    def v2_playbook_on_play_start(self, play: Any) -> None:
        _let_a_task_end_the_host()

    def v2_runner_on_skipped(self, result: Any) -> None:
        """Until its reboot, a task ends the role again, although the change that it depends on is not made twice."""
        run = reboot_tasks.load_run(self._file)
        ends = {signal for each in run.waiting.values() for signal in each.ends_at}
        if ends and result.task._role and reboot_task.signal_of(result.task) in ends:
            run.ended = True
            reboot_tasks.save_run(self._file, run)


@functools.cache
def _let_a_task_end_the_host() -> None:
    """Do what `meta: end_host` does. Ansible gives neither a callback nor an action a way to ask for that."""
    next_task = PlayIterator.get_next_task_for_host

    def unless_ended(iterator: Any, host: Any, peek: bool = False) -> Any:
        file = os.environ.get(reboot_tasks.PATH_VARIABLE)  # Other runs may follow in this process.
        if file and reboot_tasks.load_run(Path(file)).ended:
            # A rescue that is under way counts as done. A failure that nothing rescues stays in the stats.
            iterator.set_fail_state_for_host(host.name, FailedStates.NONE)
            iterator.set_run_state_for_host(host.name, IteratingStates.COMPLETE)
        return next_task(iterator, host, peek)

    PlayIterator.get_next_task_for_host = unless_ended
