"""A node that shuts down in the middle of a run has not failed."""

import contextlib
import os
import signal

from keel.host import processes
from tests import samples
from tests.bed import wait

WAITS = {"check": "test -e /done", "apply": "touch /began; test -e /booted || sleep 600; touch /done"}


def test_a_run_that_ends_together_with_its_agent_is_no_failure(new_agent, busybox_root):
    agent = new_agent(root=busybox_root).start()
    agent.create("slow", type="script", params=WAITS)
    wait.until((busybox_root / "began").exists, "the script to begin")

    agent.process.send_signal(signal.SIGSTOP)  # It gets no time between its children's signals and its own.
    for pid in reversed(family(agent.process.pid)):  # As systemd ends a container's scope.
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)
    agent.process.send_signal(signal.SIGCONT)
    agent.process.wait(timeout=60)
    assert (agent.entry("slow"), agent.runs("slow")) == (None, [])

    (busybox_root / "booted").touch()
    agent.start().wait_for_entry("slow", lastResult="success")


def test_a_restart_that_systemd_refuses_as_it_shuts_down_is_no_failure(new_agent, fresh_host):
    fresh_host.add_unit("app", samples.KEEP_RUNNING)
    hold = "[Service]\nRemainAfterExit=yes\nExecStart=true\nExecStop=sh -c 'until test -e /go; do sleep .1; done'\n"
    fresh_host.add_unit("slow-to-stop", hold)
    agent = new_agent(host=fresh_host).start()
    fresh_host.run("systemctl", "poweroff", "--no-block")
    wait.until(lambda: "stopping" in fresh_host.run("systemctl", "is-system-running", check=False).stdout, "a shutdown")

    agent.create_file("app.conf", services=["app"])

    agent.wait(lambda: agent.logged("stopped in the middle of a run; it is taken up again"), "the run to end")
    assert agent.entry("app.conf") is None
    (fresh_host.root / "go").touch()


def family(pid):
    table, found = list(processes.table()), [pid]
    for each in found:
        found += [other.pid for other in table if other.parent == each]
    return found
