"""What runs put in the node's history, as `keel history --root` shows it."""

import json
import sys
from types import SimpleNamespace

import pytest

from keel.api.v1.revision import InputVersion
from keel.api.v1.status import NodeEntry
from keel.engine.request import EnsureResult
from keel.reconcile import history, local
from keel.reconcile.actions import masking
from keel.reconcile.outcome import Outcome
from keel.reconcile.select import decide
from keel.state import history as stored
from keel.state.secret_values import SecretValues
from tests import samples
from tests.cli.running import keel_here
from tests.reconcile.passes import Passes


def file(name="app", content="text", **spec):
    return samples.nodeconfig(name, params={"path": f"/{name}", "content": content}, **spec)


def shown(passes, *more):
    return keel_here("history", "--root", passes.root, "--state-dir", passes.state_dir, *more)


def recorded(passes, *more):
    return [(each["name"], each["action"], each["paths"]) for each in json.loads(shown(passes, "-ojson", *more).stdout)]


def test_changes_and_reverts_are_recorded_and_checks_and_runs_that_change_nothing_are_not(tmp_path):
    passes, app = Passes(tmp_path / "root"), file(deletionPolicy="Revert")
    passes.apply(app, check=True)
    passes.apply(app, file("owing", services=["app"]))
    passes.apply(app, always_run=True)
    passes.revert(app)

    assert recorded(passes, "app") == [("app", "changed", ["/app"]), ("app", "reverted", ["/app"])]
    assert recorded(passes, "owing", "--since", "1h") == [("owing", "failed", ["/owing"])]
    assert recorded(passes, "--since", "1ms") == []
    head, path = shown(passes, "app").stdout.splitlines()[:2]
    assert (head.split()[1:4], path.split()) == (["changed", "default/app", "revision"], ["path:", "/app"])


def test_a_change_is_there_although_the_process_died_before_its_restart(tmp_path, monkeypatch):
    def die(*_):
        raise SystemExit

    passes = Passes(tmp_path / "root")
    monkeypatch.setattr("keel.reconcile.loop.Loop._restart_together", die)
    with pytest.raises(SystemExit):
        passes.apply(file(services=["app"]))
    assert recorded(passes) == [("app", "unfinished", ["/app"])]


def test_what_a_role_wrote_before_its_process_died_is_recorded_by_the_next_run(tmp_path):
    passes, app = Passes(tmp_path / "root"), file(services=["app"])
    passes.after_role = sys.exit
    with pytest.raises(SystemExit):
        passes.apply(app)
    passes.after_role = lambda: None
    passes.apply(app, restart=False)
    assert recorded(passes) == [("app", "changed", ["/app"])]


def test_what_a_later_step_wrote_before_its_process_died_is_recorded_by_the_next_run(tmp_path):
    steps = [{"name": name, "type": "file", "params": {"path": f"/{name}", "content": "x"}} for name in ("a", "b")]
    passes, app = Passes(tmp_path / "root"), samples.nodeconfig("app")
    app["spec"] = {"steps": steps, "services": ["app"]}
    passes.after_role = lambda: (passes.root / "b").exists() and sys.exit()
    with pytest.raises(SystemExit):
        passes.apply(app)
    passes.after_role = lambda: None
    passes.apply(app, restart=False)
    assert recorded(passes) == [("app", "unfinished", ["/a"]), ("app", "changed", ["/b"])]


@pytest.mark.parametrize(
    ("last", "result", "kept"),
    [
        pytest.param("error", "error", [], id="a-retry-that-fails-again"),
        pytest.param("error", "success", [("changed", ("/app",))], id="a-retry-that-succeeds"),
        pytest.param("success", "success", [], id="a-repair"),
    ],
)
def test_a_run_that_follows_one_of_its_revision_is_kept_whole_or_is_wholly_a_repeat(tmp_path, last, result, kept):
    runtime = SimpleNamespace(settings=SimpleNamespace(state_dir=tmp_path), secrets=SecretValues(tmp_path))
    resolved = SimpleNamespace(revision="r", candidate=SimpleNamespace(generation=1), reverting=False)
    earlier = SimpleNamespace(revision="r", last_result=last)
    job = SimpleNamespace(key="default/app", resolved=resolved, last=earlier, visit=None, enforcing=True, reason="")
    change = SimpleNamespace(job=job, due=job, recorded=None, restarted={})

    history.note_step(runtime, change, EnsureResult(ok=True, changed=True), ["/app"])
    history.note_end(runtime, change, Outcome(None, result, "Reason", "message"))

    changes, repeats = stored.lines(tmp_path)
    assert [(each.action, each.paths) for each in stored.parse([changes]).entries] == kept
    assert [each.paths for each in stored.parse([changes, repeats]).entries] == [("/app",)]


def test_a_history_that_cannot_be_written_fails_no_run(tmp_path):
    passes = Passes(tmp_path / "root")
    (passes.state_dir / "history.jsonl").mkdir(parents=True)
    assert passes.summary(file())[:2] == ("success", True)
    assert (shown(passes).returncode, "Is a directory" in shown(passes).stderr) == (2, True)


def test_a_role_with_no_footprint_has_the_paths_of_its_tasks_unless_they_may_hold_a_secret(busybox_root, tmp_path):
    tasks = [
        {"ansible.builtin.copy": {"dest": "/{{ word }}-copied", "content": "x"}},
        {"ansible.builtin.lineinfile": {"path": "/{{ word }}-edited", "line": "x", "create": True}},
    ]
    specs = {"argument_specs": {"main": {"options": {"word": {"type": "str"}}}}}
    for name, content in {"tasks/main.yml": tasks, "meta/argument_specs.yml": specs}.items():
        (path := tmp_path / "roles/own" / name).parent.mkdir(parents=True)
        path.write_text(json.dumps(content))
    passes = Passes(busybox_root, tmp_path / "roles")
    source = {"name": "word", "secretKeyRef": {"name": "s", "key": "word"}}
    secret = samples.nodeconfig("secret", type="own", params={"word": "{{ .Values.word }}"}, valuesFrom=[source])

    passes.apply(samples.nodeconfig("plain", type="own", params={"word": "plain"}))
    passes.apply(secret, inputs=(InputVersion("Secret", "s", "u", "1", {"word": b"hunter22"}),))

    assert (busybox_root / "hunter22-copied").exists()
    assert recorded(passes) == [("plain", "changed", ["/plain-copied", "/plain-edited"]), ("secret", "changed", [])]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "Give a NAME, --node or --root"),
        (["--node", "a", "--root", "."], "either"),
        (["--root", ".", "--revision", "1"], "--revision cannot"),
        (["motd", "--since", "1h"], "--since needs"),
    ],
)
def test_options_that_do_not_go_together_are_refused(arguments, words):
    done = keel_here("history", *arguments)
    assert (done.returncode, words in done.stderr) == (2, True)


def test_a_package_that_may_be_named_by_a_secret_is_hidden():
    result = EnsureResult(ok=True, changed=True, packages=("-hunter22 1.0", "+hunter22 2.0"))
    assert masking.without_output(result, built_in=True).packages == ("-[hidden] [hidden]", "+[hidden] [hidden]")


def test_a_revert_is_caused_by_the_deletion_although_that_raises_the_generation(tmp_path, monkeypatch):
    passes, app = Passes(tmp_path / "root"), file(deletionPolicy="Revert")
    passes.apply(app)
    entry = NodeEntry.model_validate({"lastRunTime": "2020-01-01T00:00:00Z", "observedGeneration": 7})
    monkeypatch.setattr(local.LocalSource, "last_run", lambda *_: decide.LastRun(entry))
    passes.revert(app)

    last = json.loads(shown(passes, "-ojson").stdout)[-1]
    assert (last["action"], last["cause"]) == ("reverted", "Deleted")
