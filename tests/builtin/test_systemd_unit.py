import functools
import json

import pytest

from keel import resources
from keel.registry import catalog
from keel.render import footprint, validate
from tests import samples
from tests.bed import tools
from tests.builtin import inside
from tests.engine import support

TIMER = "[Timer]\nOnCalendar=yearly\n[Install]\nWantedBy=timers.target\n"
CHANGED, UNCHANGED = (None, True), (None, False)


@pytest.fixture(scope="module")
def ensure(systemd_host):
    with inside.calling_in(systemd_host) as call:
        yield functools.partial(call, "systemd_unit")


@pytest.fixture
def directory(systemd_host):
    return systemd_host.root / "etc/systemd/system"


def shown(host, unit, name):
    return host.run("systemctl", "show", "--value", f"--property={name}", unit).stdout.strip()


def test_a_timer_is_planned_started_moved_and_removed(systemd_host, ensure, directory):
    assert ensure(unit="yearly.service", content=samples.KEEP_RUNNING).outcome == CHANGED
    timer = functools.partial(ensure, unit="yearly.timer", content=TIMER, enabled=True, active=True)
    assert "+OnCalendar=yearly" in "".join(timer(dry=True).changes)
    assert not (directory / "yearly.timer").exists()

    assert [timer().outcome, timer().outcome] == [CHANGED, UNCHANGED]
    assert shown(systemd_host, "yearly.timer", "ActiveState") == "active"

    assert timer(content=TIMER.replace("timers.", "basic.")).outcome == CHANGED
    assert [name for name in support.tree(directory) if "/yearly" in name] == ["basic.target.wants/yearly.timer"]

    assert [timer(content=None, dry=dry).outcome for dry in (True, False, False)] == [CHANGED, CHANGED, UNCHANGED]
    assert [name for name in support.tree(directory) if "yearly.timer" in name] == []
    assert shown(systemd_host, "yearly.timer", "ActiveState") == "inactive"


def test_no_dropin_restarts_the_unit_and_a_refused_file_is_taken_back(systemd_host, ensure, directory):
    systemd_host.add_unit("tuned", samples.KEEP_RUNNING)
    invocation = systemd_host.invocation_id("tuned")
    dropin = functools.partial(ensure, unit="tuned.service", dropin="nice")

    assert dropin(content="[Service]\nExecStart=/bin/second\n").outcome == ("UnitInvalid", False)
    assert not (directory / "tuned.service.d").exists()
    assert ensure(unit="tuned.service", content="[Service]\n").outcome == ("UnitInvalid", False)
    assert (directory / "tuned.service").read_text() == samples.KEEP_RUNNING
    assert shown(systemd_host, "tuned", "LoadState") == "loaded"

    assert dropin(content="[Service]\nNice=7\n").outcome == CHANGED
    assert shown(systemd_host, "tuned", "Nice") == "7"
    assert dropin().outcome == CHANGED
    assert shown(systemd_host, "tuned", "Nice") == "0"
    assert (shown(systemd_host, "tuned", "SubState"), systemd_host.invocation_id("tuned")) == ("running", invocation)


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("touched", "touch $E"),
        ("extended", "mkdir $E.d; echo [Service] >$E.d/other.conf"),
        ("postdated", "mkdir $E.d; echo [Service] >$E.d/other.conf; touch -d tomorrow $E.d/other.conf"),
    ],
)
def test_the_reload_for_anothers_change_restarts_nothing(systemd_host, ensure, name, edit):
    systemd_host.add_unit(name, samples.KEEP_RUNNING)
    systemd_host.run("sh", "-ec", f"E=/etc/systemd/system/{name}.service; {edit}")
    results = [ensure(unit=f"{name}.service", content=samples.KEEP_RUNNING, dry=dry) for dry in (True, False, False)]
    assert [(each.reason, each.needs_restart) for each in results] == [(None, False)] * 3
    assert results[-1].outcome == UNCHANGED
    assert shown(systemd_host, name, "NeedDaemonReload") == "no" or name == "postdated"


def test_anothers_bad_dropin_is_an_error_that_leaves_no_restart_pending(systemd_host, ensure, directory):
    systemd_host.add_unit("spoilt", samples.KEEP_RUNNING)
    (directory / "spoilt.service.d").mkdir()
    (directory / "spoilt.service.d/other.conf").write_text("[Service]\nExecStart=/bin/second\n")
    result = ensure(unit="spoilt.service", content=samples.KEEP_RUNNING)
    assert (result.reason, result.needs_restart) == ("UnitInvalid", False)


@pytest.mark.parametrize(
    ("params", "words"),
    [
        pytest.param({"content": samples.KEEP_RUNNING, "enabled": True}, "[Install]", id="static"),
        pytest.param({"content": f"{samples.KEEP_RUNNING}[Install]\n#WantedBy=a.target", "enabled": True}, "[Install]"),
        pytest.param({"content": "[Service]\nType=oneshot\nExecStart=/bin/true", "active": True}, "RemainAfterExit"),
        pytest.param(
            {"content": "\ufeff[Unit]\r\nRefuseManualStart = on\r\n[Service]\r\nExecStart=/bin/true", "active": True},
            "RefuseManualStart",
            id="as-saved-on-windows",
        ),
    ],
)
def test_a_file_whose_state_cannot_be_had_is_not_written(ensure, directory, params, words):
    for dry in (True, False):
        result = ensure(unit="never.service", dry=dry, **params)
        assert (result.outcome, words in result.message) == (("UnitNotSwitchable", False), True)
    assert not (directory / "never.service").exists()


def test_a_dropin_is_judged_with_the_rest_of_its_unit(systemd_host, ensure, directory):
    dropin = functools.partial(ensure, unit="whole.service", dropin="b", active=True, enabled=True)
    mended = "[Service]\nRemainAfterExit=yes\n[Install]\nWantedBy=multi-user.target\n"
    assert dropin(content=mended).outcome == ("UnitNotFound", False)
    systemd_host.add_unit("whole", "[Service]\nType=oneshot\nExecStart=/bin/true\n", start=False)
    assert dropin(content=mended.replace("yes", "no")).outcome == ("UnitNotSwitchable", False)
    assert not (directory / "whole.service.d").exists()
    assert [dropin(content=mended, dry=dry).outcome for dry in (True, False, False)] == [CHANGED, CHANGED, UNCHANGED]


def test_a_unit_that_refuses_a_stop_is_not_removed(systemd_host, ensure, directory):
    systemd_host.add_unit("stubborn", f"[Unit]\nRefuseManualStop=yes\n{samples.KEEP_RUNNING}")
    assert [ensure(unit="stubborn.service", dry=dry).outcome for dry in (True, False)] == [
        ("UnitNotSwitchable", False)
    ] * 2
    assert (directory / "stubborn.service").exists()


def test_an_inactive_unit_names_its_timer(systemd_host, ensure):
    systemd_host.add_unit("timed", samples.KEEP_RUNNING)
    systemd_host.add_unit("timed.timer", TIMER)
    [notice] = ensure(unit="timed.service", content=samples.KEEP_RUNNING, active=False).notices
    assert notice.startswith("timed.timer will start")


def test_a_reload_that_was_missed_is_made_and_reported(systemd_host, ensure, directory):
    systemd_host.add_unit("late", samples.KEEP_RUNNING)
    late = functools.partial(ensure, unit="late.service", content=f"{samples.KEEP_RUNNING}Nice=3\n")
    (directory / "late.service").write_text(late.keywords["content"])
    assert [late().outcome, late().outcome] == [CHANGED, UNCHANGED]
    assert shown(systemd_host, "late", "Nice") == "3"


def test_a_failed_reload_stays_pending_even_if_systemd_does_not_ask_for_it(systemd_host, ensure):
    stand_in = systemd_host.root / "usr/local/bin/systemctl"
    stand_in.write_text("#!/bin/sh\nexit 1\n")
    stand_in.chmod(0o755)
    pending = functools.partial(ensure, unit="pending.service", content=samples.KEEP_RUNNING)
    try:
        assert pending().outcome == ("SystemctlFailed", True)
    finally:
        stand_in.unlink()
    assert [(each.outcome, each.needs_restart) for each in (pending(), pending())] == [
        (CHANGED, True),
        (UNCHANGED, False),
    ]


def test_removing_a_template_stops_and_disables_its_instances(systemd_host, ensure, directory):
    text = f"{samples.KEEP_RUNNING}[Install]\nWantedBy=multi-user.target\n"
    assert ensure(unit="many@.service", content=text).outcome == CHANGED
    systemd_host.run("systemctl", "enable", "--now", "many@one")
    assert ensure(unit="many@.service").outcome == CHANGED
    assert shown(systemd_host, "many@one", "ActiveState") == "inactive"
    assert [name for name in support.tree(directory) if "many@" in name] == []


def test_masks_and_a_packages_units_are_left_alone(systemd_host, ensure, directory):
    (directory / "barred.service").symlink_to("/dev/null")
    assert ensure(unit="barred.service", content=samples.KEEP_RUNNING).outcome == ("UnitMasked", False)
    assert ensure(unit="barred.service").outcome == UNCHANGED
    assert ensure(unit="blank.service", content="\n").outcome == ("InvalidParam", False)
    assert ensure(unit="systemd-journald.service").outcome == UNCHANGED
    assert shown(systemd_host, "systemd-journald", "ActiveState") == "active"


def test_awkward_text_is_written_exactly_and_nothing_starts_without_systemd(busybox_root):
    texts = json.loads((tools.REPOSITORY / "tests/data/awkward-text.json").read_text())
    with inside.calling(inside.command(busybox_root)) as call:
        for name, text in texts.items():
            assert call("systemd_unit", unit="a.service", dropin=name, content=text).outcome == CHANGED
            assert (busybox_root / f"etc/systemd/system/a.service.d/{name}.conf").read_bytes() == text.encode()
        assert call("systemd_unit", unit="a.timer", content=TIMER, active=True).outcome == ("SystemdUnavailable", False)


def test_the_role_loads_exact_text(systemd_host):
    content = f"[Unit]\nDescription={{{{ 1 + 1 }}}} $HOME\n{samples.KEEP_RUNNING}"
    params = {"unit": "exact.service", "content": content}
    command = support.ensure_command("/host", resources.ROLES / "systemd_unit", params)
    support.assert_succeeded(support.result_of(systemd_host.pod(*command)), changed=True)
    assert shown(systemd_host, "exact", "Description") == "{{ 1 + 1 }} $HOME"


@pytest.mark.parametrize(("params", "path"), [({}, "a.service"), ({"dropin": "b"}, "a.service.d/b.conf")])
def test_a_config_owns_only_its_own_file(params, path):
    kind = catalog.load().get("systemd_unit")
    owned = footprint.expand(kind.footprint.owns, kind, {"unit": "a.service", **params})
    assert owned == (f"/etc/systemd/system/{path}",)


@pytest.mark.parametrize("params", [{"unit": "a@.service"}, {"state": "absent"}])
def test_what_cannot_be_started_is_refused_before_a_run(params):
    given = {"unit": "a.service", "content": samples.KEEP_RUNNING, "active": True, **params}
    [fault] = validate.refusals(given, catalog.load().get("systemd_unit"))
    assert "active cannot go with" in fault.message
