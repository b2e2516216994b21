"""However much a task prints, and whether or not its result arrives, the run is judged rightly."""

import importlib.metadata

import pytest

from keel import resources
from keel.engine.result import ResultCollector
from keel.host import output
from keel.state.secret_values import SecretValues
from tests.engine import support

IS_2_19 = importlib.metadata.version("ansible-core").startswith("2.19.")
FLOOD = "yes output | head -c 400000; echo; echo the end"
LOUD_FAILURE = {"shell": f"{FLOOD}; exit 1"}
WITHOUT_A_RESULT = "from ansible.module_utils import basic\nimport os\nopen('/written', 'w').close()\nos._exit(3)"
CHANGES_AT_FIRST = {
    "shell": "[ -e /tried ] || { touch /tried; exit 1; }",
    "register": "tried",
    "changed_when": "tried.rc == 1",
    "until": "tried.rc == 0",
    "delay": 0,
}


def test_a_script_that_prints_much_and_fails_is_a_change_and_its_end_is_shown(shell_root):
    params = {"check": "test -e /done", "apply": f"touch /done; {FLOOD}; exit 1"}
    result = support.ensure(shell_root, resources.ROLES / "script", params)
    assert (result.reason, result.changed) == ("ScriptFailed", True)
    assert result.message.startswith("apply exited with 1: the end.")
    assert result.detail.endswith("\nthe end")
    assert len(result.detail) <= 16_000


@pytest.mark.parametrize(
    "task",
    [
        pytest.param(LOUD_FAILURE, id="task"),
        pytest.param(LOUD_FAILURE | {"loop": [1]}, id="loop"),
        pytest.param({"debug": {}, "changed_when": True, "notify": "Shout"}, id="handler"),
    ],
)
def test_a_stock_module_that_prints_much_and_fails_is_a_change_and_its_end_is_shown(shell_root, role, task):
    handlers = f"- {{name: Shout, shell: '{LOUD_FAILURE['shell']}'}}"
    result = support.ensure(shell_root, role(task, files={"handlers/main.yml": handlers}))
    assert (result.reason, result.changed) == ("RoleFailed", True)
    assert result.message.endswith("exit status 1: the end")
    assert "\noutput\n" in result.detail
    assert len(result.detail) < 17_000


def test_a_large_result_that_changed_nothing_is_no_change_and_the_role_gets_all_of_it(shell_root, role):
    read = {"shell": FLOOD, "register": "seen", "changed_when": False}
    tasks = role(read, {"debug": {"var": "seen"}}, {"assert": {"that": "seen.stdout | length == 400008"}})
    support.assert_succeeded(support.ensure(shell_root, tasks), changed=False)


@pytest.mark.parametrize(
    "task",
    [
        pytest.param({"own": {}}, id="module-ends-without-a-result"),
        pytest.param({"own": {}, "ignore_errors": True}, id="and-that-is-ignored"),
        pytest.param({"shell": "touch /written; sleep 600", "timeout": 1}, id="task-timeout"),
        pytest.param(CHANGES_AT_FIRST, id="an-earlier-try"),
    ],
)
@pytest.mark.usefixtures("each_mode")
def test_a_task_whose_result_does_not_tell_all_counts_as_a_change(shell_root, role, task):
    assert support.ensure(shell_root, role(task, files={"library/own.py": WITHOUT_A_RESULT})).changed


@pytest.mark.parametrize(
    ("task", "changed"),
    [
        pytest.param({"shell": "touch /written; printf '\\377'"}, True, id="output-that-is-not-utf-8"),
        pytest.param({"own": {}, "loop": [1]}, True, id="module-raises"),
        pytest.param(
            {"shell": "touch /written", "until": "typo"},
            True,
            id="until-cannot-be-evaluated",
            marks=pytest.mark.skipif(IS_2_19, reason="ansible-core 2.19 words it as a `when` that fails"),
        ),
        pytest.param({"block": [{"own": {}}], "rescue": [{"debug": {}}]}, False, id="the-role-expects-it"),
    ],
)
def test_a_run_that_fails_with_an_error_in_place_of_a_modules_result_counts_as_a_change(
    shell_root, role, task, changed
):
    raises = WITHOUT_A_RESULT.replace("os._exit(3)", "raise ValueError('x')")
    result = support.ensure(shell_root, role(task, files={"library/own.py": raises}))
    assert ((shell_root / "written").exists(), result.ok, result.changed) == (True, not changed, changed)


@pytest.mark.parametrize(
    "event",
    [
        pytest.param({"event": "runner_on_failed", "event_data": {"res": {}}}, id="emptied"),
        pytest.param({"event": "runner_item_on_ok", "event_data": {"res": {}}}, id="emptied-item"),
        pytest.param({"uuid": "1", "stdout": "changed: [node]"}, id="its-file-was-lost"),
    ],
)
def test_an_event_that_cannot_be_read_counts_as_a_change_that_needs_a_restart(event):
    collector = ResultCollector()
    collector.observe({"event": "runner_on_ok", "event_data": {"res": {"changed": True, "keel_needs_restart": False}}})
    collector.observe(event)
    assert collector.result(2, None).needs_restart
    (alone := ResultCollector()).observe(event)
    assert alone.result(2, None).changed


def test_a_validate_command_that_prints_much_has_its_end_shown(shell_root):
    params = {"path": "/f", "content": "", "validate": f"sh -c '{FLOOD}; exit 1' %s"}
    result = support.ensure(shell_root, support.FILE, params)
    assert (result.reason, "output the end." in result.message) == ("ValidationFailed", True)


@pytest.mark.parametrize("form", ["GET https://example.test/{}/deb failed", '{{"token":"{}","status":403}}'])
def test_a_long_line_is_not_cut_so_that_a_part_of_a_secret_shows(tmp_path, form):
    token, secrets = "QZXJ" * 8, SecretValues(tmp_path)
    secrets.learn([token.encode()])
    line = "a," * 10 + form.format(token) + ",b" * 10
    for limit in range(30, len(line)):
        assert len(short := output.abridged(line, limit)) <= limit
        assert "QZXJ" not in secrets.hide(short), limit
        assert short.endswith(",b,b")
