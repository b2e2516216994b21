"""What a role can rely on, and how its run is judged."""

import os

import pytest

from tests.engine import support

OWN_MODULE = """
import configparser
from ansible.module_utils.basic import AnsibleModule
module = AnsibleModule({})
module.warn("mind the gap")
module.exit_json(changed=True)
"""
TOUCH = {"file": {"path": "{{ item }}", "state": "touch"}}
FAIL = {"name": "Give up", "fail": {"msg": "first line\nsecond line"}}
GAVE_UP = 'Task "Give up" failed: first line second line'


def test_stock_modules_converge_in_an_empty_root_whatever_the_umask(entered_root, role):
    tasks = role(
        {"file": "path=/d state=directory"},
        {"lineinfile": "path=/d/line line=b create=true", "become": True},
        {"template": "src=t.j2 dest=/d/template"},
        files={"templates/t.j2": "{{ text }} {{ keel_facts.Node.Labels.a }} {{ nested[0].key }} {{ number + 1 }}\n"},
    )
    variables = {"text": "{{ 1 }}", "nested": [{"key": "{{ 3 }}"}], "number": 3}
    facts = {"Node": {"Labels": {"a": "{{ 2 }}"}}}
    previous = os.umask(0o077)
    try:
        first = support.ensure(entered_root, tasks, variables, facts=facts, diff=True)
    finally:
        os.umask(previous)
    support.assert_succeeded(first, changed=True)
    assert "@@ -0,0 +1 @@\n+b\n" in first.diff
    support.assert_succeeded(support.ensure(entered_root, tasks, variables, facts=facts), changed=False)
    modes = {name: (entered_root / name).stat().st_mode & 0o777 for name in support.tree(entered_root)}
    assert modes == {"d": 0o755, "d/line": 0o644, "d/template": 0o644}
    assert (entered_root / "d/template").read_text() == "{{ 1 }} {{ 2 }} {{ 3 }} 4\n"


def test_commands_and_facts_are_the_hosts_and_get_only_the_proxy_settings(shell_root, role, monkeypatch):
    monkeypatch.setenv("AGENT_TOKEN", "not-for-roles")
    monkeypatch.setenv("ftp_proxy", "passed-on")
    (shell_root / "etc/os-release").write_text('NAME="Sample"\nID=sample\nVERSION_ID=7\n')
    (shell_root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\nonly-here:x:4321:0::/:/bin/sh\n")
    (shell_root / "etc/nsswitch.conf").write_text("passwd: sss\n")
    hosts_python = shell_root / os.path.realpath(os.__file__).lstrip("/")
    hosts_python.parent.mkdir(parents=True)
    hosts_python.with_name("configparser.py").write_text("raise SystemExit('imported from the host')")
    before = support.tree(shell_root)
    claims = [
        "'AGENT_TOKEN' not in seen.stdout and 'ANSIBLE' not in seen.stdout and 'PYTHON' not in seen.stdout",
        "lookup('env', 'AGENT_TOKEN') == ''",
        "'ftp_proxy=passed-on' in seen.stdout_lines",
        "seen.stdout_lines[0] == '/'",
        "ansible_facts.distribution == 'Sample'",
    ]
    tasks = role(
        {"shell": "pwd; env", "register": "seen"},
        {"file": "path=/etc/passwd owner=only-here"},
        {"raw": "true"},
        {"script": "s.sh"},
        {"own": {}},
        {"assert": {"that": claims}},
        files={"files/s.sh": "#!/bin/sh\n", "library/own.py": OWN_MODULE},
    )
    result = support.ensure(shell_root, tasks, gather_facts=True)
    support.assert_succeeded(result, changed=True)
    assert "mind the gap" in result.warnings
    assert (support.tree(shell_root), (shell_root / "etc/passwd").stat().st_uid) == (before, 4321)


@pytest.mark.parametrize(
    ("tasks", "changed", "reason", "message"),
    [
        pytest.param([TOUCH | {"loop": ["/a"], "no_log": True}], True, "", "", id="no-log"),
        pytest.param([TOUCH | {"loop": ["/a", "/no/b"]}], True, "RoleFailed", "/no/b", id="loop-changes-then-fails"),
        pytest.param([TOUCH | {"loop": ["/a", "/no/b"], "no_log": True}], True, "RoleFailed", "no_log", id="both"),
        pytest.param([FAIL | {"no_log": True, "ignore_errors": True}], False, "", "", id="no-log-ignored"),
        pytest.param(
            [TOUCH | {"loop": ["/a", "/no/b"], "no_log": True, "ignore_errors": True}], True, "", "", id="all-three"
        ),
        pytest.param(
            [FAIL | {"ignore_errors": True}, {"block": [FAIL], "rescue": [{"debug": {}}]}], False, "", "", id="handled"
        ),
        pytest.param(
            [{"block": [{"fail": {}}], "rescue": [{"debug": {}}]}, {"block": [FAIL], "always": [{"fail": {}}]}],
            False,
            "RoleFailed",
            GAVE_UP,
            id="the-first-unrescued-failure-is-the-cause",
        ),
        pytest.param(
            [{"name": "Probe", "shell": "echo noise; echo the cause >&2; exit 3", "changed_when": False}],
            False,
            "RoleFailed",
            'Task "Probe" failed: exit status 3: the cause',
            id="command",
        ),
        pytest.param([{"debug": {"msg": "{{ unset }}"}}], False, "RoleFailed", "'unset' is undefined", id="undefined"),
        pytest.param([{"no_such_module": {}}], False, "RoleFailed", "no_such_module", id="broken-role"),
        pytest.param([{"command": "true", "async": 9, "poll": 0}], False, "UnsupportedTask", "poll: 0", id="async"),
        pytest.param(
            [{"ping": {}, "become": True, "become_user": "daemon"}], False, "RoleFailed", "no such user", id="become"
        ),
        pytest.param([{"meta": "end_play"}, FAIL], False, "NothingRan", "none of the role's tasks", id="exit-0"),
    ],
)
def test_a_run_is_judged_by_its_events_and_its_stats(shell_root, role, tasks, changed, reason, message):
    result = support.ensure(shell_root, role(*tasks))
    assert (result.ok, result.changed, result.reason, result.interrupted) == (not reason, changed, reason, False), (
        result
    )
    assert message in result.message
    assert "\n" not in result.message


def test_gathering_facts_does_not_count_as_reaching_the_role(shell_root, role):
    assert support.ensure(shell_root, role(), gather_facts=True).reason == "NothingRan"


def test_handlers_run_although_a_later_task_fails(root, role):
    write = {"keel.host.file": {"path": "/a", "content": ""}, "notify": "Follow up"}
    handlers = "- {name: Follow up, keel.host.file: {path: /handled, content: ''}}"
    result = support.ensure(root, role(write, FAIL, files={"handlers/main.yml": handlers}))
    assert (result.ok, result.changed, result.message) == (False, True, GAVE_UP)
    assert support.tree(root) == ["a", "handled"]


def test_a_key_that_ansible_would_decode_is_refused(root):
    result = support.ensure(root, support.FILE, {"settings": [{"__ansible_vault": "text"}]})
    assert (result.reason, result.interrupted) == ("InvalidParam", False)


def test_a_killed_module_leaves_the_hosts_state_unknown(shell_root, role):
    suicide = "from ansible.module_utils import basic\nimport os\nos.kill(os.getpid(), 9)"
    result = support.ensure(shell_root, role({"own": {}, "ignore_errors": True}, files={"library/own.py": suicide}))
    assert (result.ok, result.interrupted, result.reason) == (False, True, "ModuleKilled")
