"""Real agents, hosts and controller under seeded faults. docs/explanation/development.md has the variables."""

import contextlib
import faulthandler
import json
import os
import random

import pytest

from tests.bed import needs
from tests.chaos import apps, checks, cluster, mutations, plan


@pytest.fixture(autouse=True)
def _as_in_production(debian_root, monkeypatch):
    needs.control_plane()
    monkeypatch.delenv("KEEL_ALWAYS_RUN")


def run(rounds, directory, *, nodes, without=None, existing=apps.AT_THE_START, title=""):
    faulthandler.cancel_dump_traceback_later()  # A long run outlasts pytest's limit, and each wait has its own.
    source = without and mutations.copy_without(without, directory / "source")
    actions = [title]
    with cluster.running(directory, nodes, source) as running:
        try:
            checker = checks.Checker(running)
            for name in existing:
                running.make(plan.Change("create", name, "v0"))
            checker.after_round(running.settle())
            for number, steps in enumerate(rounds, start=1):
                for step in steps:
                    actions.append(f"round {number}: {step}")
                    print(actions[-1], flush=True)
                    running.take(step)
                checker.after_round(running.settle())
            for node in running.nodes:
                node.agent.catch_up()
                node.agent.stop()
            checker.at_the_end()
        except BaseException as error:
            with contextlib.suppress(OSError):
                statuses = {name: each["status"] for name, each in running.configs().items()}
                error.add_note(f"Status: {json.dumps(statuses)}")
            error.add_note("\n".join([*actions, f"The logs are in {directory}."]))
            raise


def test_after_any_fault_each_host_equals_its_spec_and_has_had_its_restarts(tmp_path):
    seed = int(os.environ.get("KEEL_CHAOS_SEED") or random.randrange(10**6))
    count = int(os.environ.get("KEEL_CHAOS_ROUNDS") or 60)
    nodes = int(os.environ.get("KEEL_CHAOS_NODES") or 3)
    title = f"KEEL_CHAOS_SEED={seed} KEEL_CHAOS_ROUNDS={count} KEEL_CHAOS_NODES={nodes}"
    print(title)
    run(
        plan.rounds(seed, count, nodes),
        tmp_path,
        nodes=nodes,
        without=os.environ.get("KEEL_CHAOS_WITHOUT"),
        title=title,
    )


@pytest.mark.parametrize(
    ("write", "moment", "finding"),
    [("before-run", apps.WRITTEN, "a restart is missing"), ("before-restart", "starting", "a restart was needless")],
)
def test_the_checks_fail_if_a_journal_write_is_taken_out(tmp_path, write, moment, finding):
    step = plan.Step(plan.Change("edit", "role", "v1"), "kill-agent", 0, moment)
    with pytest.raises(AssertionError, match=f"^{finding}"):
        run([[step]], tmp_path, nodes=1, without=write, existing=["role"])
