"""What starting and ending a run does to the agent's own process."""

import json
import subprocess
import sys

import pytest

from tests.bed import needs, tools
from tests.engine import support

# A fork drops the other threads' data, and so runs its finalizers, in a process where nobody releases their locks.
WITH_A_BUSY_THREAD = """
import os, sys, threading
from tests.engine import support
lock, local, ready = threading.Lock(), threading.local(), threading.Event()
class Pool:
    def __del__(self):
        if not lock.acquire(timeout=1):
            os.mkdir(sys.argv[1] + "/deadlock")
def work():
    with lock:
        local.pool = Pool()
        ready.set()
        threading.Event().wait()
threading.Thread(target=work, daemon=True).start()
ready.wait()
assert support.ensure(sys.argv[1], sys.argv[2]).ok
support.SERVERS.close()
os._exit(0)
"""

TIMEOUTS = """
import json, os, pathlib, sys, time
from keel.host import processes
from keel.errors import KeelError
from keel.host import command, health
from tests.bed import wait
from tests.engine import support
root, clock, skipped = pathlib.Path(sys.argv[1]), time.monotonic, [0]
def skip_ahead():
    if (root / "started").exists():
        (root / "started").unlink()
        skipped[0] += 1000
time.monotonic = lambda: clock() + skipped[0]
outcomes = [health.try_command(root, sys.argv[3], 600, skip_ahead).what]
try:
    command.run(root, ["sh", "-c", sys.argv[3]], timeout=600, cancelled=skip_ahead)
except KeelError as error:
    outcomes.append(error.reason)
engine = support.new_engine(root)
outcomes.append(engine.ensure(support.request(sys.argv[2]), skip_ahead).reason)
skipped[0] += 1000
engine.wait_for_orphans(support.OWNER, support.never)
wait.until(lambda: all(each.zombie for each in support.descendants(os.getpid())), "all that was started to end")
if os.getpid() == 1:  # Orphans fall to it, and are collected before the next run.
    engine.wait_for_orphans(support.OWNER, support.never)
print(json.dumps([outcomes, [each.name for each in support.descendants(os.getpid())]]))
"""
HANG = "sleep 600 & touch /started; sleep 600"


def test_starting_a_run_cannot_deadlock_on_another_threads_lock(root, role):
    command = [sys.executable, "-c", WITH_A_BUSY_THREAD, root, role({"debug": {}})]
    subprocess.run(command, cwd=tools.REPOSITORY, timeout=120, check=True)
    assert support.tree(root) == []


@pytest.mark.usefixtures("each_mode")
@pytest.mark.parametrize("prefix", [[], ["unshare", "--pid", "--kill-child", "--mount-proc"]], ids=["agent", "pid-1"])
def test_a_timeout_of_a_health_check_a_command_or_a_role_leaves_no_zombie(shell_root, role, prefix):
    needs.root()
    command = [*prefix, sys.executable, "-c", TIMEOUTS, shell_root, role({"shell": HANG}), HANG]
    outcomes, children = json.loads(subprocess.check_output(command, cwd=tools.REPOSITORY, timeout=120))
    assert outcomes == ["it gave no answer within 600s", "HostCommandTimeout", "TimedOut"]
    assert children == []
