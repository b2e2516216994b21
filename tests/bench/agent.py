"""The real agent on a real API server, and the ways in which it is timed."""

import contextlib
import json
import signal
import time
from datetime import datetime

from tests.bed import agents
from tests.bench import files, usage
from tests.bench.files import BenchError

_POLL_SECONDS = 0.002
_PATIENCE_SECONDS = 120
_REST_SECONDS = 0.3


@contextlib.contextmanager
def running(plane, directory, root, wanted, *flags):
    """Yield an agent that has reported on a NodeConfig for each of the files."""
    agent = TimedAgent(plane, "default", directory, *flags, root=root)
    plane.create_node(agent.node)
    for name, content in wanted.items():
        agent.create(name, params=files.params(name, content), driftPolicy="Immediate")
    try:
        agent.start()
        agent.wait_for_results(0, len(wanted))
        agent.rest()
        yield agent
    finally:
        if agent.process and agent.process.poll() is None:
            agent.process.send_signal(signal.SIGCONT)
            agent.stop()
        agent.delete("")


class TimedAgent(agents.Agent):
    def time_edit(self, name, content):
        """Return the seconds from just before the API write until the bytes are on disk."""
        return self._time_until(name, content, lambda: self.edit(name, params=files.params(name, content)))

    def time_repair(self, name, content):
        return self._time_until(name, content, lambda: (files.directory(self.root) / name).write_text("drift"))

    def time_pass(self, count, interval):
        # Held while it reckons when each is due, it would begin a whole interval once it is released.
        self.wait(lambda: usage.is_resting(self.process.pid), "the agent to rest")
        return self.run_all_at_once(count, interval)

    def run_all_at_once(self, count, interval):
        """Hold the process until every config is due, and return the seconds from its release to the last result."""
        self.process.send_signal(signal.SIGSTOP)
        time.sleep(interval + 0.1)
        offset, released = self._log.stat().st_size, time.time()
        self.process.send_signal(signal.SIGCONT)
        last = self.wait_for_results(offset, count)
        return datetime.fromisoformat(json.loads(last)["timestamp"]).timestamp() - released

    def require_no_ansible(self):
        counted = self.metrics()
        # The footprint's counter is read last, so a pass in between can only make it the larger.
        runs = sum(value for key, value in counted.items() if key[0] == "keel_runs_total")
        if counted["keel_footprint_runs_total", "file"] < runs or len(usage.family(self.process.pid)) > 1:
            raise BenchError("The agent started Ansible for files that were correct.")

    def wait_for_results(self, offset, count):
        """Return the log's line for the last of `count` runs that end after this offset."""

        def results():
            with self._log.open() as log:
                log.seek(offset)
                lines = [line for line in log if '"run finished"' in line and line.endswith("\n")]
            return lines[:count] if len(lines) >= count else None

        lines = self.wait(results, f"{count} results")
        if failed := [line for line in lines if json.loads(line)["result"] != "success"]:
            raise BenchError(f"A run of the agent failed: {failed[0]}")
        return lines[-1]

    def rest(self):
        def is_quiet():
            now = self.metrics()
            return now["keel_queue_depth",] == now["keel_status_writes_pending",] == 0

        self.wait(is_quiet, "the agent to have nothing to do")
        time.sleep(_REST_SECONDS)

    def _time_until(self, name, content, cause):
        path, offset, started = files.directory(self.root) / name, self._log.stat().st_size, time.perf_counter()
        cause()
        while not files.holds(path, content):
            if time.perf_counter() - started > _PATIENCE_SECONDS:
                raise BenchError(f"The agent did not write {name} within {_PATIENCE_SECONDS} s.")
            time.sleep(_POLL_SECONDS)
        seconds = time.perf_counter() - started
        self.wait_for_results(offset, 1)
        self.rest()
        return seconds
