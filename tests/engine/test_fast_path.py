"""The fast path gives what a cold run gives, and no run can tell which runs have shared its process."""

import contextlib
import dataclasses
import itertools
import json
import os
import random
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
import structlog

from keel import resources
from keel.engine import rolecopy, runner, warm
from keel.engine.request import Inventory
from tests.engine import support

pytestmark = pytest.mark.skipif(not support.WARM, reason="KEEL_ENGINE is cold")

# The parent of the process that evaluates a task. With no worker in between, that is the server.
GRANDPARENT = "{{ lookup('pipe', 'cut -d\" \" -f4 /proc/$PPID/stat') }}"
FILES = {
    "defaults/main.yml": "things: [a, b]",
    "handlers/main.yml": json.dumps([{"name": "note", "shell": "echo handled >>/data/handled"}]),
    "templates/page.j2": "{% for each in things %}{{ each }} {{ word }}\n{% endfor %}{{ fact | default('none') }}\n",
    "tasks/more.yml": json.dumps([{"lineinfile": {"path": "/data/more", "line": "{{ item }}", "create": True}}]),
}
FILTER = {"filter_plugins/own.py": "class FilterModule:\n  def filters(self): return {'upper': lambda _: 'own'}"}
PATHS = ("/data/a", "/data/b", "/data/deep/c", "/data/a/below-a-file")


def built_in(chance, word):
    path = chance.choice(PATHS)
    return chance.choice(
        [
            ("file", {"path": path, "content": f"{word} {{{{ 1 }}}}\n", "mode": chance.choice(["0600", "0644"])}),
            ("file", {"path": path, "content": word}),
            ("file", {"path": path, "state": "absent"}),
            ("line", {"path": "/data/kept", "line": word}),
            ("block", {"path": "/data/kept", "content": word}),
            ("config_merge", {"path": "/data/kept.json", "format": "json", "content": json.dumps({word: 1})}),
            ("script", {"check": f"test -e /data/{word}", "apply": f"touch /data/{word}"}),
            ("script", {"check": "false", "apply": f"echo {word}; exit 3"}),
        ]
    )


def tasks(chance):
    path = chance.choice(PATHS[:2])
    pool = [
        {"copy": {"dest": path, "content": "{{ word | upper }} {{ fact | default('none') }}\n"}, "notify": "note"},
        {"template": {"src": "page.j2", "dest": path, "mode": "0640"}, "notify": "note"},
        {"set_fact": {"fact": "{{ word }} {{ seen.stat.exists | default('unseen') }}"}},
        {"stat": {"path": path}, "register": "seen"},
        {"file": {"path": "/data/{{ item }}.d", "state": "directory"}, "loop": "{{ things }}"},
        {"replace": {"path": path, "regexp": "a", "replace": "b"}, "ignore_errors": True},
        {"include_tasks": "more.yml", "loop": ["{{ word }}", "x"]},
        {"debug": {"msg": "{{ things.append(word) }}"}},
        {"command": "false", "register": "tried", "until": "tried.attempts == 2", "delay": 0, "failed_when": False},
        {"shell": "echo $WORD >/data/word", "environment": {"WORD": "{{ word }}"}, "timeout": 60},
        {"block": [{"fail": {"msg": "{{ word }}"}}], "rescue": [{"set_fact": {"fact": "rescued"}}]},
        {"group_by": {"key": "{{ word }}"}},
        {"meta": "flush_handlers"},
        {"copy": {"dest": path, "content": "{{ missing }}"}, "when": "word == 'one'"},
        {"assert": {"that": "word != 'two'"}, "no_log": chance.random() < 0.5},
    ]
    return [*chance.sample(pool, 5), {"template": {"src": "page.j2", "dest": "/data/last"}}]


def requests(chance, role):
    while True:
        word, flags = chance.choice(["one", "two", "six"]), {"check": chance.random() < 0.25, "diff": True}
        flags |= {"disruption": "RebootIfNeeded" if word == "one" else ""}
        if chance.random() < 0.3:
            files = FILES | (FILTER if chance.random() < 0.25 else {})
            yield support.request(role(*tasks(chance), files=files), {"word": word}, **flags)
        else:
            name, params = built_in(chance, word)
            params |= {"keel_sensitive": chance.random() < 0.15, "keel_config_name": "test"}
            yield support.request(resources.ROLES / name, params | {"keel_config_namespace": "default"}, **flags)


def play(root, servers, sequence):
    """Yield the result of each run, and the files that it leaves."""
    shutil.rmtree(root / "data", ignore_errors=True)
    (root / "data").mkdir()
    (root / "data/kept").write_text("first\n")
    (root / "data/kept.json").write_text("{}\n")
    engine = runner.Engine(root, state_dir=None, servers=servers)
    for request in sequence:
        result = engine.ensure(request, support.never)
        files = {each: (each.stat().st_mode, each.is_file() and each.read_bytes()) for each in root.glob("data/**/*")}
        # A diff may name a temporary file.
        diff = [line for line in result.diff.splitlines() if not line.startswith(("---", "+++"))]
        yield dataclasses.asdict(result) | {"diff": diff}, files, support.tree(root)


@pytest.mark.parametrize("seed", os.environ.get("KEEL_ENGINE_SEEDS", "2").split())
def test_random_runs_give_the_same_results_and_hosts_as_cold_ones(shell_root, role, seed):
    sequence = list(itertools.islice(requests(random.Random(int(seed)), role), 16))
    fast, residents = [], []
    for outcome in play(shell_root, support.SERVERS, sequence):
        fast.append(outcome)
        residents.append(support.SERVERS.playbook_server.resident)
    for request, expected, outcome in zip(sequence, play(shell_root, None, sequence), fast, strict=True):
        assert outcome == expected, request

    shared = [
        result["ok"] and request.role.parent == resources.ROLES and not request.variables["keel_sensitive"]
        for request, (result, *_) in zip(sequence, fast, strict=True)
    ]
    assert [each is not None for each in residents] == shared
    if "KEEL_ENGINE_SEEDS" not in os.environ:  # Not every seed draws every kind of run.
        assert len(set(filter(None, residents))) < sum(shared)
        assert {result["ok"] for result, *_ in fast} == {result["changed"] for result, *_ in fast} == {True, False}
    assert runs_inline(shell_root, role, support.SERVERS)


def runs_inline(root, role, servers, files=None, **keywords):
    task = {"keel.host.file": {"path": "/parent", "content": GRANDPARENT}, **keywords}
    engine = runner.Engine(root, state_dir=None, servers=servers)
    assert engine.ensure(support.request(role(task, files=files)), support.never).ok
    return int((root / "parent").read_text()) == servers.pids()["playbook"]


@pytest.mark.parametrize(
    ("more", "inline"),
    [({}, True), ({"files": FILTER}, False), ({"timeout": 60}, False)],
    ids=["stock", "own-plugin", "timeout"],
)
def test_only_a_task_of_stock_code_with_no_alarm_goes_without_a_worker(root, role, more, inline):
    assert runs_inline(root, role, support.SERVERS, **more) == inline


COUNTER = """
from ansible.plugins.lookup import LookupBase
calls = []
def count(*_, **__):
    calls.append(1)
    return [len(calls)]
class LookupModule(LookupBase):
    run = count
class FilterModule:
    def filters(self): return {"count": count}
"""


@pytest.mark.parametrize(
    ("kind", "expression", "in_a_bundle"),
    [("lookup", "query('site.own.count')", False), ("filter", "0 | site.own.count", True)],
    ids=["on-the-path", "in-a-bundle"],
)
def test_a_plugin_of_a_users_collection_keeps_nothing_between_tasks(
    root, role, monkeypatch, kind, expression, in_a_bundle
):
    task = {"assert": {"that": f"({expression}) == [1]"}}
    directory = role(task, task, files={f"collections/ansible_collections/site/own/plugins/{kind}/count.py": COUNTER})
    if in_a_bundle:  # Ansible finds a bundle's collections beside the playbook.
        monkeypatch.setattr(rolecopy, "PLAYBOOK", Path(shutil.copy(rolecopy.PLAYBOOK, directory)))
    else:
        monkeypatch.setenv("ANSIBLE_COLLECTIONS_PATH", str(directory / "collections"))
    support.assert_succeeded(support.ensure(root, directory), changed=False)
    assert support.ensure(root, support.FILE, {"path": "/f", "content": ""}).ok
    assert support.SERVERS.playbook_server.resident


def test_a_task_reads_a_file_as_an_earlier_task_has_left_it(entered_root, role):
    steps = [
        step
        for word in ("old", "new")
        for step in (
            {"copy": {"dest": "/vars.yml", "content": f"word: {word}"}},
            {"include_vars": f"{entered_root}/vars.yml"},
            {"assert": {"that": f"word == '{word}'"}},
        )
    ]
    support.assert_succeeded(support.ensure(entered_root, role(*steps)), changed=True)


@pytest.mark.parametrize(
    ("variables", "flags"),
    [
        pytest.param({"keel_sensitive": True}, {}, id="secret"),
        pytest.param({"keel_redirect": "{}"}, {}, id="redirect"),
        pytest.param({}, {"inventory": Inventory(host_vars={"a": "{{ 1 }}"})}, id="jinja"),
    ],
)
def test_a_run_that_may_hold_a_secret_neither_joins_a_process_nor_leaves_one(root, variables, flags):
    params = {"path": "/f", "content": ""}
    assert support.ensure(root, support.FILE, params).ok
    earlier = support.SERVERS.playbook_server.resident
    assert support.ensure(root, support.FILE, params | variables, **flags).ok
    assert (earlier.fileno(), support.SERVERS.playbook_server.resident) == (-1, None)


# When a process has forgotten its run, it writes down each text that it can still reach, and its descriptors.
SEARCH = """
def search(event, arguments):
    if event == "os.chdir" and arguments[0] == "/" and os.environ.get("KEEL_RESIDENT"):
        import gc
        gc.unfreeze()
        gc.collect()
        found, seen, stack = [], set(), gc.get_objects()
        while stack:
            if id(each := stack.pop()) not in seen:
                seen.add(id(each))
                stack += gc.get_referents(each) + (list(dict.keys(each)) if isinstance(each, dict) else [])
                if isinstance(each, str | bytes) and "finger" + "print-" in repr(each):
                    found.append(repr(each)[:200])
        with open({log!r}, "a") as log:
            print([found, len(os.listdir("/proc/self/fd"))], file=log)
sys.addaudithook(search)
"""


def test_a_process_that_stays_keeps_nothing_of_its_run(root, sabotage, tmp_path):
    sabotage(f"exec({SEARCH.format(log=str(tmp_path / 'log'))!r})")
    with contextlib.closing(warm.Servers()) as servers:
        engine = runner.Engine(root, state_dir=None, servers=servers)
        for _ in range(2):
            word = f"fingerprint-{uuid.uuid4().hex}"
            params = {"path": f"/{word}", "content": word}
            request = support.request(
                support.FILE, params, facts={"Node": {"Name": word}}, diff=True, disruption="Reboot"
            )
            support.assert_succeeded(engine.ensure(request, support.never), changed=True)
    first, second = (tmp_path / "log").read_text().splitlines()
    assert first == second
    assert first.startswith("[[], ")


def test_an_ansible_that_fails_the_self_check_runs_warm_without_the_fast_path_and_warns_once(root, role, sabotage):
    # The last thing that the check does, with all else changed by then.
    last = "'playbook' in sys.orig_argv and (event, arguments) == ('os.chdir', ('/',))"
    sabotage(f"sys.addaudithook(lambda event, arguments: {last} and {{}}['RENAMED'])")
    with contextlib.closing(warm.Servers()) as servers, structlog.testing.capture_logs() as logged:
        assert not runs_inline(root, role, servers)
        engine = runner.Engine(root, state_dir=None, servers=servers)
        result = engine.ensure(support.request(support.FILE, {"path": "/f", "content": ""}), support.never)
        support.assert_succeeded(result, changed=True)
        assert (sorted(servers.pids()), servers.playbook_server.resident) == (["module", "playbook"], None)
    assert ["RENAMED" in entry["cause"] for entry in logged] == [True]


def test_a_run_that_may_reboot_leaves_nothing_for_the_next_to_trip_over(root):
    for number, disruption in enumerate(("Reboot", "", "Reboot")):
        result = support.ensure(root, support.FILE, {"path": "/f", "content": str(number)}, disruption=disruption)
        support.assert_succeeded(result, changed=True)


def test_ansibles_redirects_read_the_same_as_a_stream():
    script = """
import ansible.config, yaml
from keel.ansible_runtime.fast import loading
text = open(ansible.config.__path__[0] + "/ansible_builtin_runtime.yml", "rb").read()
print(loading.parse(text) == yaml.load(text, yaml.CBaseLoader))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout == b"True\n"


def test_the_vault_filters_work_although_the_server_has_not_loaded_their_library(root, role):
    task = {"keel.host.file": {"path": "/f", "content": "{{ 'text' | vault('key') | unvault('key') }}"}}
    support.assert_succeeded(support.ensure(root, role(task)), changed=True)
    assert (root / "f").read_text() == "text"
    assert "cryptography" not in Path(f"/proc/{support.SERVERS.pids()['playbook']}/maps").read_text()
