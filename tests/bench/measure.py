"""The measurements. Each is made once, when a row first asks for it, and a time is the median of its repeats."""

import functools
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.bed import controlplane
from tests.bench import agent, files, new_node, role, seeding, tools, usage

COUNT, MANY = 100, 1000
IDLE_TIMEOUT, WARM_WINDOW, IDLE_WINDOW = 15, 10, 20


def _once(method):
    @functools.wraps(method)
    def remembering(self, *arguments):
        key = (method.__name__, *arguments)
        if key not in self.known:
            print("measuring:", *(getattr(each, "name", each) for each in key), file=sys.stderr, flush=True)
            self.known[key] = method(self, *arguments)
        return self.known[key]

    return remembering


class Measurements:
    """A peer that is missing measures as None."""

    def __init__(self, stack, scratch, repeats, slow_repeats):
        self.known = {}
        self._stack = stack
        self._scratch = scratch
        self._repeats = repeats
        self._slow_repeats = slow_repeats

    def tool(self, kind):
        return kind(self._directory())

    @_once
    def one_changed(self, kind):
        if kind.missing():
            return None
        tool = self.tool(kind)
        tool.apply(files.wanted(1))
        return statistics.median(tool.apply(files.wanted(1, edition + 1)) for edition in range(self._repeats))

    def all_new(self, kind, count=COUNT):
        return None if kind.missing() else self._converged(kind, count)[0]

    @_once
    def all_correct(self, kind):
        if kind.missing():
            return None
        tool = self._converged(kind, COUNT)[1]
        repeats = self._slow_repeats if kind is tools.Ansible else self._repeats
        return statistics.median(tool.confirm(files.wanted(COUNT)) for _ in range(repeats))

    @_once
    def stock_role(self, kind):
        return statistics.median(self.tool(kind).apply(role.wanted()) for _ in range(self._slow_repeats))

    @_once
    def joining(self, release):
        return statistics.median(new_node.time_joining(self._directory(), release) for _ in range(self._slow_repeats))

    @_once
    def peak(self, kind):
        if kind.missing() or not shutil.which("time"):
            return None
        return self._converged(kind, COUNT)[1].peak_mebibytes(files.wanted(COUNT))

    @_once
    def edit_and_repair(self):
        """They take turns, so that both meet the same noise. No config is repaired often enough to back off."""
        wanted, edits, repairs, alone = files.wanted(COUNT), [], [], []
        with self._agent(self._applied_root(), wanted) as running:
            for turn in range(self._repeats + 1):
                name = list(wanted)[turn % COUNT]
                wanted[name] = files.wanted(COUNT, turn + 1)[name]
                edits.append(running.time_edit(name, wanted[name]))
                repairs.append(running.time_repair(name, wanted[name]))
            for name in list(wanted)[-self._repeats :]:
                running.wait(lambda: len(usage.family(running.process.pid)) == 3, "only the two servers to be left")
                wanted[name] = files.wanted(COUNT, self._repeats + 2)[name]
                alone.append(running.time_edit(name, wanted[name]))
            files.check("The agent", running.root, wanted)
        times = {"edit": edits[1:], "repair": repairs[1:], "alone": alone, "first": edits[:1]}
        return {kind: statistics.median(each) for kind, each in times.items()}

    @_once
    def one_pass(self):
        return self._passes(self._applied_root(), COUNT, interval=1)

    @_once
    def seeded(self, count):
        tool, wanted = self.tool(tools.Keel), files.wanted(count)
        seeding.converge(tool.root, wanted)
        applying = statistics.median(tool.confirm(wanted) for _ in range(self._repeats))
        return {"apply": applying, **self._passes(tool.root, count, interval=1 if count <= COUNT else 3)}

    @_once
    def idle(self):
        wanted = files.wanted(COUNT)
        with self._agent(self._applied_root(), wanted, f"--engine-idle-timeout={IDLE_TIMEOUT}s") as running:
            running.time_edit(*files.wanted(1, edition=1).popitem())
            pid, last_run = running.process.pid, time.monotonic()
            warm = usage.watch(self._plane, pid, WARM_WINDOW)
            time.sleep(max(0, last_run + IDLE_TIMEOUT + 2 - time.monotonic()))
            return {"warm": warm, "idle": usage.watch(self._plane, pid, IDLE_WINDOW)}

    @_once
    def _converged(self, kind, count):
        """Return the time for new files, and a tool that has left them."""
        repeats = self._slow_repeats if kind in (tools.Keel, tools.Ansible) else self._repeats
        fresh = [self.tool(kind) for _ in range(repeats)]
        return statistics.median(tool.apply(files.wanted(count)) for tool in fresh), fresh[-1]

    def _passes(self, root, count, interval):
        wanted, before = files.wanted(count), files.stamps(root)
        with self._agent(root, wanted, f"--default-interval={interval}s") as running:
            running.run_all_at_once(count, interval)  # Until they fall due together, the agent may never rest.
            writes = usage.api_writes(self._plane)
            seconds = statistics.median(running.time_pass(count, interval) for _ in range(self._repeats))
            running.require_no_ansible()
            writes = usage.api_writes(self._plane) - writes
        files.check("The agent", root, wanted)
        if files.stamps(root) != before:
            raise files.BenchError("The agent rewrote files that were correct.")
        return {"pass": seconds, "writes": writes}

    def _applied_root(self):
        """Return a copy of the files and the journal that real runs of Ansible have left."""
        return shutil.copytree(self._converged(tools.Keel, COUNT)[1].root, self._directory() / "root")

    def _agent(self, root, wanted, *flags):
        return agent.running(self._plane, self._directory(), root, wanted, *flags)

    @functools.cached_property
    def _plane(self):
        plane = self._stack.enter_context(controlplane.running())
        plane.install_crds()
        return plane

    def _directory(self):
        return Path(tempfile.mkdtemp(dir=self._scratch))
