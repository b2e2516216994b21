"""Passes that are killed at their Nth operation on the host. It forks, so it is a program: `dying.py ROOT MODE`.

Ansible is left out, as it would make each of some hundred passes a hundred times dearer.
"""

import itertools
import os
import shutil
import signal
import sys
from datetime import timedelta
from pathlib import Path

from keel import logs
from keel.api.v1 import nodeconfig
from keel.engine.request import EnsureResult
from keel.facts.snapshot import Facts
from keel.host import command
from keel.reconcile import local
from keel.reconcile.reconciler import Reconciler
from keel.reconcile.settings import Settings
from keel.registry import catalog

ROOT, MODE = Path(sys.argv[1]), sys.argv[2]
STATE, FOLDER = ROOT / "var/lib/dying", ROOT / "etc/dying"
KEPT, MADE = FOLDER / "kept", FOLDER / "new/made"
OLD = {"kept": ("old", 0o640)}
REGISTRY = catalog.load([Path(sys.argv[3])])
SYSTEMD = (ROOT / "run/systemd/system").is_dir()


class TwoWrites:
    def wait_for_orphans(self, owner, cancelled):
        pass

    def timed_out_modules(self):
        return {}

    def ensure(self, request, cancelled):
        assert not SYSTEMD or running_timers()
        content, before = request.variables["content"], files()
        MADE.parent.mkdir(exist_ok=True)
        for path in (KEPT, MADE):
            path.write_text(content)
            path.chmod(0o600)
        return EnsureResult(ok=True, changed=files() != before)


def files():
    found = {str(path.relative_to(FOLDER)): path for path in FOLDER.rglob("*")}
    return {name: path.is_file() and (path.read_text(), path.stat().st_mode & 0o777) for name, path in found.items()}


def run(*configs):
    outcomes = []
    reconciler = Reconciler(Settings(ROOT, STATE, timedelta(minutes=5)), REGISTRY, TwoWrites(), lambda: False)
    source = local.LocalSource(Facts(), lambda _: None, outcomes.append)
    reconciler.run_pass(local.candidates([nodeconfig.parse(each) for each in configs]), source)
    return outcomes[0]


def config(name, **spec):
    return {"metadata": {"name": name}, "spec": spec}


def is_a_step(event, arguments):
    if SYSTEMD:  # Only what a root with no systemd does not do as well.
        touches_a_unit = event in ("open", "os.symlink") and "keel-undo-" in str(arguments[0])
        touches_a_unit = touches_a_unit and (event != "open" or arguments[2] & os.O_WRONLY)
        return event == "subprocess.Popen" or touches_a_unit or (event == "os.rename" and "armed" in str(arguments))
    if event == "open":
        return isinstance(arguments[0], str) and str(FOLDER) in arguments[0] and arguments[2] & os.O_WRONLY
    if event == "os.remove":  # Once the script and the marker are gone, the rest of the directory is all alike.
        return "/" in str(arguments[0])
    return event in ("subprocess.Popen", "os.rename", "os.rmdir", "os.utime")


def dies_at(step, wanted):
    count = itertools.count()

    def watch(event, arguments):
        if is_a_step(event, arguments) and next(count) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    if not (pid := os.fork()):
        sys.addaudithook(watch)
        run(wanted)
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return status != 0


def systemctl(*arguments):
    return command.run(ROOT, ["systemctl", *arguments], timeout=60).returncode == 0


def running_timers():
    return [each for each in ROOT.glob("run/systemd/system/keel-undo-*.timer") if systemctl("is-active", each.name)]


def leave_it_to_the_host(wanted):
    """Do what the timer would. With no timer yet, nothing has changed, and the next run must arm one."""
    timers = running_timers()
    for timer in timers:
        assert systemctl("start", f"{timer.stem}.service")
    if not timers and files() == OLD:
        assert run(wanted).result == "success"


def main():
    content = "good" if MODE in ("good", "alone", "gone") else "bad"
    new = {"kept": (content, 0o600), "new": False, "new/made": (content, 0o600)}
    wanted = config(
        "dying",
        type="pair",
        params={"content": content},
        healthCheck={"command": "grep -q good /etc/dying/kept", "timeout": "1ms"},
        onFailureStrategy="retry" if MODE == "retry" else "rollback",
    )
    ends = set()
    for step in range(200):
        for directory in (STATE, FOLDER):
            shutil.rmtree(directory, ignore_errors=True)
        FOLDER.mkdir()
        KEPT.write_text("old")
        KEPT.chmod(0o640)
        died = dies_at(step, wanted)
        if MODE == "alone":
            leave_it_to_the_host(wanted)
            assert files() in (OLD, new), (step, files())
            ends.add(files() == new)
        outcome = run(config("other", type="none") if MODE in ("gone", "alone") else wanted)
        seen = (step, outcome, files())
        if MODE == "good":
            assert (outcome.result, files()) == ("success", new), seen
        elif MODE in ("bad", "retry"):
            expected = ("HealthCheckFailed", True, OLD) if MODE == "bad" else ("HealthCheckFailed", False, new)
            assert (outcome.reason, outcome.rolled_back, files()) == expected, seen
        else:
            assert files() in (OLD, new), seen
            ends.add(files() == new)
        left = [*STATE.glob("undo/*"), *ROOT.glob("*/systemd/system/**/keel-undo-*")]
        assert not left, (step, left)
        if not died:
            assert ends in (set(), {False, True})
            return step
    raise AssertionError("the pass has no end")


logs.configure("text", level="error")
print(main())
