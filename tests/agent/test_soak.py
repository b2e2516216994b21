"""The suite makes a few runs. `make soak` makes the thousand that would show a slow leak."""

import os
from pathlib import Path

from keel.state import history
from keel.state.journal import Journal
from tests.engine import support

RUNS = int(os.environ.get("KEEL_SOAK_RUNS", "12"))


def _usage(agent):
    pid = agent.process.pid
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    kept = [path for path in agent.root.rglob("*") if path.is_file()]
    for name in ("history", "history.1", "history-repeats", "history-repeats.1"):  # These grow, up to a bound.
        if (path := agent.root / f"var/lib/keel/{name}.jsonl") in kept:
            assert path.stat().st_size < history.FILE_BYTES + 1024
            kept.remove(path)
    return {
        "MiB": int(status["VmRSS"].split()[0]) / 1024,
        "descriptors": len(os.listdir(f"/proc/{pid}/fd")),
        "threads": int(status["Threads"]),
        "files": len(kept),
        "KiB on disk": sum(path.stat().st_size for path in kept) / 1024,
    }


def _come_to_rest(agent, names):
    journal, keys = Journal(agent.root / "var/lib/keel"), {f"{agent.namespace}/{name}" for name in names}
    agent.catch_up()
    agent.wait(lambda: set(journal.configs()) == keys, "the record of the config that catch_up deleted to go")
    agent.wait(lambda: len(support.descendants(agent.process.pid)) == 2, "only the two fork servers to be left")


def test_memory_descriptors_processes_and_disk_stay_flat_over_many_runs(agent):
    """A third of the runs change the host, a third find nothing to do, and a third fail."""
    (agent.root / "blocked").mkdir()
    names = ("changing", "steady", "blocked")

    def run_rounds(numbers):
        for number in numbers:
            for name in names:
                content = str(number) if name == "changing" else "text"
                edit = agent.edit if number else agent.create
                generation = edit(name, params={"path": f"/{name}", "content": content}, interval=f"{number + 1}h")
                agent.wait_for_entry(name, observedGeneration=generation["metadata"]["generation"])
        agent.edit("blocked", suspend=True)  # Or a retry could be under way.
        _come_to_rest(agent, names)
        usage = _usage(agent)
        agent.edit("blocked", suspend=False)
        return usage

    rounds = RUNS // len(names) + 1
    warm_up = max(2, rounds // 10)
    before, after = run_rounds(range(warm_up)), run_rounds(range(warm_up, rounds))

    print(f"after {warm_up * len(names)} runs: {before}\nafter {rounds * len(names)} runs: {after}")
    # The pool may hold another connection or two to the API server.
    allowed = {"MiB": 4, "descriptors": 2, "KiB on disk": 1}
    assert {name: after[name] for name in before if after[name] > before[name] + allowed.get(name, 0)} == {}
