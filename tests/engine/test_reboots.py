"""A role's requests for a reboot. The roots have no init, so a reboot is a new boot ID in a file."""

import functools
import json
import shutil

import pytest

from keel import resources
from keel.reconcile.actions import masking
from tests.bed import kernel
from tests.engine import support

BOOT_ID = "/proc/sys/kernel/random/boot_id"


def mark(name, **keywords):
    """A task that logs each of its runs, and is no change."""
    return {"name": name, "raw": f"echo {name} >>/log", "changed_when": False, **keywords}


def once(name, **keywords):
    """A task that is a change the first time."""
    made = {"raw": f"test -e /{name} || {{ touch /{name}; echo made; }}", "register": "made", "check_mode": False}
    return made | {"changed_when": "'made' in made.stdout", **keywords}


def logged(root):
    """Return what has been logged since the last call."""
    words = (root / "log").read_text().split()
    (root / "log").write_text("")
    return words


def signals(result):
    assert result.ok, result
    return tuple(each.signal for each in result.reboots)


@pytest.fixture
def node(shell_root):
    kernel.put(shell_root, "/log", "")
    kernel.put(shell_root, BOOT_ID, "first")
    # What the stock action would run.
    kernel.put(shell_root, "/sbin/shutdown", "#!/bin/sh\necho SHUTDOWN >>/log\n", 0o755)
    return shell_root


@pytest.fixture
def ensure(node, tmp_path):
    return functools.partial(support.ensure, node, state_dir=tmp_path / "state", disruption="RebootIfNeeded")


def test_a_task_ends_the_role_until_its_reboot_and_is_then_done(node, ensure, role, tmp_path):
    reboot = {"name": "Boot", "ansible.builtin.reboot": {"test_command": "echo tested >>/log", "pre_reboot_delay": 600}}
    guarded = {"block": [reboot | {"register": "r", "no_log": True}], "rescue": [mark("rescue")]}
    tasks = role(
        once("a", notify="restart"),
        guarded | {"always": [mark("always")]},
        mark("after", when="r.rebooted"),
        files={"handlers/main.yml": json.dumps([mark("restart")])},
    )

    first = ensure(tasks)
    (request,) = first.reboots
    assert (first.ok, first.changed, first.awaits_reboot, logged(node)) == (True, True, True, [])
    assert (request.message, request.observed) == ('The task "Boot" asks for a reboot.', False)

    moved = shutil.copytree(tasks, tmp_path / "elsewhere" / tasks.name)
    after = ensure(moved, rebooted_for=signals(first))
    assert (signals(after), after.awaits_reboot, after.rebooted_for) == ((), False, signals(first))
    assert logged(node) == ["tested", "always", "after", "restart"]

    for check, expected in ((True, []), (False, ["tested", "always", "after"])):
        later = ensure(moved, rebooted_for=signals(first), check=check)
        assert (later.changed, signals(later), later.rebooted_for, logged(node)) == (
            False,
            (),
            signals(first),
            expected,
        )


def test_a_check_reports_the_request_and_keeps_nothing(ensure, role, tmp_path, each_mode):
    result = ensure(role({"reboot": None, "loop": [1, 2]}, {"fail": None}), check=True)
    assert (len(signals(result)), result.changed, result.unchecked) == (1, False, ("the tasks after the reboot",))
    assert list(tmp_path.glob("state/handlers/*")) == []


@pytest.mark.slow
def test_each_round_of_an_include_has_its_own_reboot_and_waits_for_it(node, ensure, role):
    rescued = {"block": [{"fail": None}], "rescue": [{"block": [{"action": "ansible.legacy.reboot"}]}]}
    each_round = [once("{{ item }}"), {"include_tasks": "boot.yml", "when": "made is changed"}, mark("{{ item }}")]
    files = {"tasks/round.yml": json.dumps(each_round), "tasks/boot.yml": json.dumps([rescued])}
    tasks = role({"include_tasks": "round.yml", "loop": ["a", "b"]}, files=files)

    first = signals(ensure(tasks))
    early = ensure(tasks)
    assert (signals(early), early.awaits_reboot, early.changed, logged(node)) == (first, True, False, [])
    second = signals(ensure(tasks, rebooted_for=first))
    assert (len({*first, *second}), logged(node)) == (2, ["a"])
    assert (signals(ensure(tasks, rebooted_for=first + second)), logged(node)) == ((), ["a", "b"])


def handler_role(role, *more):
    handlers = [{"name": "boot", "listen": "kernel", "reboot": {"test_command": "echo tested >>/log"}}, mark("other")]
    return role(once("a", notify=["kernel", "other"]), *more, files={"handlers/main.yml": json.dumps(handlers)})


def test_a_handlers_request_outlives_its_run_and_ends_with_the_reboot(node, ensure, role):
    tasks = handler_role(role, {"fail": None, "when": "made is changed"})
    failed = ensure(tasks)
    assert (failed.reason, failed.reboots, logged(node)) == ("RoleFailed", (), ["other"])

    asked = ensure(tasks)
    assert (len(signals(asked)), asked.changed, asked.awaits_reboot, logged(node)) == (1, False, False, [])

    after = ensure(tasks, rebooted_for=signals(asked))
    assert (signals(after), after.needs_restart, after.rebooted_for, logged(node)) == ((), False, (), ["tested"])
    later = ensure(tasks, rebooted_for=signals(asked))
    assert (signals(later), later.changed, logged(node)) == ((), False, [])


@pytest.mark.slow
def test_a_run_that_is_killed_within_the_handler_loses_no_request(ensure, role, tmp_path):
    started = tmp_path / "started"
    hangs_once = f"lookup('pipe', 'test -e {started} || {{ touch {started}; sleep 5; }}') == ''"
    handlers = json.dumps([{"name": "boot", "reboot": None, "when": hangs_once}])
    tasks = role(once("a", notify="boot"), files={"handlers/main.yml": handlers})
    assert ensure(tasks, cancelled=started.exists).reason == "Cancelled"
    assert len(signals(ensure(tasks))) == 1


@pytest.mark.slow
def test_a_handler_that_is_notified_again_asks_again_until_another_boot(node, ensure, role):
    tasks = handler_role(role)
    asked = signals(ensure(tasks))
    (node / "a").unlink()
    for _ in ("notified", "no longer"):
        assert signals(ensure(tasks, rebooted_for=asked)) == asked
    kernel.put(node, BOOT_ID, "second")
    assert (signals(ensure(tasks)), logged(node)) == ((), ["other", "other", "tested"])


@pytest.mark.slow
def test_a_test_command_that_fails_fails_the_run(ensure, role):
    tasks = role({"reboot": {"test_command": "echo no disk >&2; exit 3", "reboot_timeout": 0}})
    result = ensure(tasks, rebooted_for=signals(ensure(tasks)))
    assert (result.reason, "exits with 3: no disk" in result.message) == ("RoleFailed", True)


def test_below_its_level_no_spelling_reaches_the_stock_action(node, ensure, role):
    spellings = ({"reboot": None}, {"action": "{{ 'ansible.builtin.reboot' }}"})
    tasks = role(
        *(each | {"register": "r", "failed_when": "'to RebootIfNeeded' not in r.msg"} for each in spellings),
        {"ansible.builtin.reboot": None},
        files={"library/reboot.py": "#!/bin/sh\n"},  # Ansible prefers its own action to this.
    )
    result = ensure(tasks, disruption="Drain")
    assert (result.reason, "RebootIfNeeded" in result.message, logged(node)) == ("UnsupportedTask", True, [])


def test_what_keel_cannot_honour_is_refused(ensure, role):
    refused = {
        "reboot_command": {"reboot": {"reboot_command": "true"}},
        "boot_time_command": {"reboot": {"boot_time_command": "true"}},
        "tset_command": {"reboot": {"tset_command": "true"}},
        "own machine": {"reboot": None, "delegate_to": "localhost"},
    }
    tasks = (task | {"register": "r", "failed_when": f"'{said}' not in r.msg"} for said, task in refused.items())
    directory = role(*tasks, files={"tasks/revert.yml": "- reboot:"})
    assert signals(ensure(directory)) == ()
    assert ensure(directory, tasks="revert").reason == "UnsupportedTask"


def test_a_modules_request_reaches_the_result_and_is_hidden_with_its_secrets(node, ensure):
    kernel.load(kernel.prepare(node), "sctp", users=1)
    variables = {"module": "sctp", "state": "blocked", "keel_config": {"name": "test"}}
    result = ensure(resources.ROLES / "kernel_module", variables)
    (request,) = result.reboots
    assert (result.ok, result.changed, request.observed, "sctp" in request.message) == (True, True, True, True)
    (hidden,) = masking.without_output(result, built_in=True).reboots
    assert (hidden.signal, "sctp" in repr(hidden)) == (request.signal, False)


def test_a_role_sees_the_variables_unless_it_has_its_own_of_that_name(ensure, role):
    tasks = role(
        {"assert": {"that": ["keel_disruption == 'own'", "keel_may_reboot", "keel_rebooted_for[0][-4:] == 'a }}'"]}},
        {"set_fact": {"keel_may_reboot": 7}},
        {"assert": {"that": "keel_may_reboot == 7"}},
        files={"defaults/main.yml": "keel_disruption: own"},
    )
    support.assert_succeeded(ensure(tasks, may_reboot=True, rebooted_for=("{{ a }}",)), changed=False)
