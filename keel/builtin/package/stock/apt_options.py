"""The arguments of Ansible's apt module, as options of apt-get."""

import dataclasses
import re
from dataclasses import dataclass

from keel.builtin.package import manager
from keel.builtin.package.apt import Apt
from keel.builtin.package.stock.task import Task, TaskResult
from keel.host import direct

_SUMMARY = re.compile(r"(?ms)^(?:The following|Suggested|Recommended) .*?^\d+ upgraded.*?\n")
# The shell swaps the file, so that it also comes back after a transaction that outlives the pod.
_WITH_POLICY = """\
file=/usr/sbin/policy-rc.d saved=/usr/sbin/policy-rc.d.keel-saved mark='# Written by Keel for one transaction.'
restore() {
    if [ -e $saved ] || [ -L $saved ]; then mv -f $saved $file; elif grep -qsxF "$mark" $file; then rm $file; fi
}
restore
trap restore EXIT
if [ -e $file ] || [ -L $file ]; then mv $file $saved || exit; fi
printf '#!/bin/sh\\n%s\\nexit %d\\n' "$mark" "$1" >$file && chmod 755 $file || exit
shift
"$@"
"""


@dataclass(frozen=True, kw_only=True)
class AptTask(Task):
    upgrade: str = "no"
    deb: tuple[str, ...] = ()
    autoremove: bool = False
    autoclean: bool = False
    clean: bool = False
    only_upgrade: bool = False
    default_release: str = ""
    dpkg_options: tuple[str, ...] = ("force-confdef", "force-confold")
    policy_rc_d: int | None = None
    allow_unauthenticated: bool = False
    allow_change_held_packages: bool = False
    fail_on_autoremove: bool = False
    force: bool = False


class TaskApt(Apt):
    """apt with a task's options. It keeps the output of the last transaction."""

    def __init__(self, task: AptTask, outcome: TaskResult, *, check: bool) -> None:
        downgrade = task.allow_downgrade or task.force
        super().__init__(dataclasses.replace(task.request(check=check), allow_downgrade=downgrade, remove_others=True))
        self.task, self.outcome = task, outcome
        self.changes_held = task.allow_change_held_packages or task.force
        self.dpkg_options = [f"--{option}" for option in task.dpkg_options]
        self.policy_options = [f"-oAPT::Default-Release={task.default_release}"] if task.default_release else []
        installing = task.state != "absent" and bool(task.name or task.deb or task.upgrade != "no")
        flags = {
            "--auto-remove": task.autoremove and not task.deb and task.state != "build-dep",
            "--no-remove": task.fail_on_autoremove and installing,
            "--allow-unauthenticated": task.allow_unauthenticated,
            "--allow-downgrades": downgrade,
            "--allow-change-held-packages": task.allow_change_held_packages,
            "--force-yes": task.force,
        }
        self.options = [flag for flag, wanted in flags.items() if wanted]

    def get(self, action: str, *arguments: str) -> str:
        run = self.run if "--simulate" in arguments else self.run_with_scripts
        return self.shown(run(*self.get_command(), *arguments), action)

    def run_with_scripts(self, *command: str) -> direct.Result:
        if self.task.policy_rc_d is None:
            return self.run(*command)
        return self.run("sh", "-c", _WITH_POLICY, "sh", str(self.task.policy_rc_d), *command)

    def shown(self, result: direct.Result, action: str) -> str:
        stdout, stderr = map(manager.without_credentials, (result.stdout, result.stderr))
        self.outcome.keys.pop("rc", None)
        self.outcome.keys |= {"stdout": stdout, "stderr": stderr} | ({"rc": result.status} if result.status else {})
        self.outcome.summary = summary[0] if (summary := _SUMMARY.search(stdout)) else ""
        return self.checked(result, action)
