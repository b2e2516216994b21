import functools
import os

import pytest

from keel import resources
from tests import samples
from tests.bed import wait
from tests.builtin import inside
from tests.engine import support

INSTALLABLE = f"{samples.KEEP_RUNNING}[Install]\nWantedBy=multi-user.target\n"
CHANGED, UNCHANGED = (None, True), (None, False)


@pytest.fixture(scope="module")
def service(systemd_host):
    with inside.calling_in(systemd_host) as call:
        yield functools.partial(call, "service")


def states(host, unit):
    return [host.run("systemctl", verb, unit, check=False).stdout.strip() for verb in ("is-active", "is-enabled")]


def test_each_state_is_planned_reached_and_then_left_alone(systemd_host, service):
    systemd_host.run("tee", "/usr/lib/systemd/system/cycled.service", stdin=INSTALLABLE)
    for params, expected in [
        ({"enabled": True}, ["active", "enabled"]),
        ({"state": "stopped"}, ["inactive", "enabled"]),
        ({"masked": True, "enabled": False}, ["inactive", "masked"]),
        ({"masked": False, "state": "stopped"}, ["inactive", "disabled"]),
    ]:
        before = states(systemd_host, "cycled")
        assert service(unit="cycled", dry=True, **params).outcome == CHANGED
        assert states(systemd_host, "cycled") == before
        assert service(unit="cycled", **params).outcome == CHANGED
        assert states(systemd_host, "cycled") == expected
        assert service(unit="cycled", **params).outcome == UNCHANGED


@pytest.mark.parametrize(
    ("name", "text", "params", "reason", "words"),
    [
        ("dies", "[Service]\nExecStart=/bin/sh -c 'sleep 0.3; exit 3'", {}, "UnitFailed", "failed (exit-code)"),
        ("loops", "[Service]\nExecStart=/bin/false\nRestart=always\nRestartSec=1h", {}, "UnitFailed", "crashing"),
        ("unmet", f"[Unit]\nConditionPathExists=/none\n{samples.KEEP_RUNNING}", {}, "UnitFailed", "condition"),
        ("once", "[Service]\nType=oneshot\nExecStart=/bin/true", {}, "UnitNotSwitchable", "RemainAfterExit"),
        ("static", samples.KEEP_RUNNING, {"enabled": True}, "UnitNotSwitchable", "no [Install] section"),
        ("barred", "", {}, "UnitMasked", "masked: false"),
        ("missing", None, {}, "UnitNotFound", "no unit svc-missing.service"),
        ("missing", None, {"state": "stopped", "enabled": True}, "UnitNotFound", "no unit svc-missing.service"),
    ],
)
def test_a_state_that_cannot_be_had_is_an_error_and_no_change(systemd_host, service, name, text, params, reason, words):
    if text is not None:
        systemd_host.add_unit(f"svc-{name}", text, start=False)
    result = service(unit=f"svc-{name}", **params)
    assert result.outcome == (reason, False)
    assert words in result.message


def test_a_missing_unit_is_only_a_warning_to_a_stop_and_to_check_mode(service):
    stopped, checked = service(unit="nothing", state="stopped", enabled=False), service(unit="nothing", dry=True)
    assert (stopped.outcome, checked.outcome) == (UNCHANGED, CHANGED)
    assert (len(stopped.warnings), len(checked.warnings)) == (1, 1)


def test_an_alias_enables_its_unit_and_cannot_disable_it(systemd_host, service):
    systemd_host.add_unit("genuine", INSTALLABLE, start=False)
    (systemd_host.root / "etc/systemd/system/nickname.service").symlink_to("genuine.service")
    assert "alias of genuine.service" in service(unit="nickname", state="stopped", enabled=False).message
    assert service(unit="nickname", state="stopped", enabled=True).outcome == CHANGED
    assert states(systemd_host, "genuine") == ["inactive", "enabled"]


def test_a_start_without_systemd_is_an_error(busybox_root):
    with inside.calling(inside.command(busybox_root)) as call:
        assert call("service", unit="any").outcome == ("SystemdUnavailable", False)
        assert call("service", unit="any", state="stopped").outcome == ("HostCommandMissing", False)


def test_the_role_reports_a_change_made_before_a_failure(systemd_host):
    systemd_host.add_unit("doomed", INSTALLABLE.replace("sleep infinity", "false"), start=False)
    command = support.ensure_command("/host", resources.ROLES / "service", {"unit": "doomed", "enabled": True})
    result = support.result_of(systemd_host.pod(*command))
    assert (result.ok, result.changed, result.reason) == (False, True, "UnitFailed")
    assert states(systemd_host, "doomed") == ["failed", "enabled"]


def picture(host, unit):
    etc = host.root / "etc/systemd/system"
    links = {path: os.readlink(path) for path in etc.rglob("*") if path.is_symlink()}
    return states(host, unit), host.invocation_id(unit), links


def vendor_unit(host, unit, text):
    (host.root / "usr/lib/systemd/system" / unit).write_text(text)
    host.run("systemctl", "daemon-reload")


IMPOSSIBLE = [
    ("local", INSTALLABLE, "cp $V $E; systemctl enable --now $U", {"masked": True}, "replace /etc/systemd"),
    ("linked", INSTALLABLE, "mv $V /opt; systemctl enable --now /opt/$U", {"masked": True}, "cannot be masked"),
    ("no-start", f"{INSTALLABLE}[Unit]\nRefuseManualStart=yes", "", {"enabled": True}, "RefuseManualStart"),
    (
        "no-stop",
        f"{INSTALLABLE}[Unit]\nRefuseManualStop=yes",
        "systemctl enable --now $U",
        {"enabled": False, "state": "stopped"},
        "RefuseManualStop",
    ),
    ("needy", f"{INSTALLABLE}[Unit]\nRequires=fstrim.timer", "", {"enabled": True}, "fstrim.timer, which first-needy"),
    ("broken", INSTALLABLE.replace("ExecStart", "#"), "", {"enabled": True}, "cannot load"),
    ("also", f"{samples.KEEP_RUNNING}[Install]\nAlso=cron.service", "", {"enabled": True}, "cannot be enabled"),
    ("vendor-mask", "", "ln -sf /dev/null $V; systemctl mask $U", {"masked": False}, "masked by /usr/lib"),
    ("template@one", "", "rm $V; systemctl mask first-template@", {"masked": False}, "first-template@.service"),
    (
        "masked-static",
        samples.KEEP_RUNNING,
        "systemctl mask $U",
        {"masked": False, "enabled": True},
        "cannot be enabled",
    ),
    ("masked-once", "[Service]\nType=oneshot", "systemctl mask $U", {"masked": False}, "RemainAfterExit"),
]


@pytest.mark.parametrize(("name", "text", "setup", "params", "words"), IMPOSSIBLE, ids=[case[0] for case in IMPOSSIBLE])
def test_what_cannot_succeed_is_refused_before_any_step(systemd_host, service, name, text, setup, params, words):
    unit = f"first-{name}.service"
    vendor_unit(systemd_host, unit, text)
    systemd_host.run("sh", "-ec", f"U={unit}; V=/usr/lib/systemd/system/$U; E=/etc/systemd/system/$U; {setup}")
    before = picture(systemd_host, unit)
    for dry in (True, False):
        result = service(unit=unit, dry=dry, **params)
        assert (words in result.message, result.changes) == (True, []), result
        assert picture(systemd_host, unit) == before


def test_a_unit_is_not_stopped_for_a_mask_that_cannot_be_written(systemd_host, service):
    vendor_unit(systemd_host, "frozen.service", samples.KEEP_RUNNING)
    systemd_host.run("systemctl", "start", "frozen")
    systemd_host.run("mount", "--bind", "--read-only", "/etc/systemd/system", "/etc/systemd/system")
    try:
        assert service(unit="frozen", masked=True).outcome == ("UnitNotSwitchable", False)
    finally:
        systemd_host.run("umount", "/etc/systemd/system")
    assert states(systemd_host, "frozen")[0] == "active"


def test_a_mask_that_hides_no_unit_stays_if_the_unit_is_to_start(systemd_host, service):
    systemd_host.run("systemctl", "mask", "hollow")
    assert service(unit="hollow", masked=False).outcome == ("UnitNotFound", False)
    assert states(systemd_host, "hollow") == ["inactive", "masked"]


def test_disabling_a_linked_unit_keeps_the_link_to_its_file(systemd_host, service):
    (systemd_host.root / "opt/outside.service").write_text(INSTALLABLE)
    systemd_host.run("systemctl", "enable", "/opt/outside.service")
    assert [service(unit="outside", enabled=False).outcome for _ in range(2)] == [CHANGED, UNCHANGED]
    assert states(systemd_host, "outside") == ["active", "linked"]


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("socket", "[Socket]\nListenStream=/run/woken.sock"),
        ("timer", "[Timer]\nOnCalendar=yearly"),
        ("path", "[Path]\nPathExists=/run/woken"),
    ],
)
def test_a_stop_names_the_unit_that_will_start_it_again(systemd_host, service, kind, text):
    unit, trigger = f"woken-by-{kind}.service", f"woken-by-{kind}.{kind}"
    vendor_unit(systemd_host, unit, samples.KEEP_RUNNING)
    systemd_host.add_unit(trigger, text)
    systemd_host.run("systemctl", "start", unit)
    for dry, outcome in ((True, CHANGED), (False, CHANGED), (False, UNCHANGED)):
        result = service(unit=unit, state="stopped", dry=dry)
        assert (result.outcome, [f"{trigger} will start" in each for each in result.notices]) == (outcome, [True])

    systemd_host.run("systemctl", "stop", trigger)
    assert service(unit=unit, state="stopped").notices == []


def test_a_stop_names_a_running_unit_that_wants_it(systemd_host, service):
    systemd_host.add_unit("wanted", samples.KEEP_RUNNING)
    systemd_host.add_unit("wanting", f"[Unit]\nWants=wanted.service\n{samples.KEEP_RUNNING}")
    [notice] = service(unit="wanted", state="stopped").notices
    assert "wanting.service" in notice


def test_an_upheld_unit_is_not_stopped_in_vain_and_a_mask_keeps_it_down(systemd_host, service):
    vendor_unit(systemd_host, "upheld.service", samples.KEEP_RUNNING)
    systemd_host.add_unit("upholder", f"[Unit]\nUpholds=upheld.service\n{samples.KEEP_RUNNING}")
    invocation = wait.until(lambda: systemd_host.invocation_id("upheld"), "the upheld unit to start")
    for dry in (True, False):
        result = service(unit="upheld", state="stopped", dry=dry)
        assert (result.outcome, "upholder.service" in result.message) == (("UnitNotSwitchable", False), True)
    assert systemd_host.invocation_id("upheld") == invocation

    assert [service(unit="upheld", masked=True).outcome for _ in range(2)] == [CHANGED, UNCHANGED]
    assert states(systemd_host, "upheld") == ["inactive", "masked"]
    systemd_host.run("systemctl", "stop", "upholder")


def test_loading_a_mask_that_another_made_restarts_nothing(systemd_host, service):
    vendor_unit(systemd_host, "by-hand.service", INSTALLABLE)
    systemd_host.run("systemctl", "enable", "by-hand")  # That keeps it loaded.
    systemd_host.run("systemctl", "mask", "--no-reload", "by-hand")
    result = service(unit="by-hand", masked=True)
    assert (result.outcome, result.needs_restart) == (CHANGED, False)


def test_a_unit_that_has_used_up_its_start_limit_is_started(systemd_host, service):
    systemd_host.add_unit("limited", f"[Unit]\nStartLimitIntervalSec=1h\nStartLimitBurst=1\n{samples.KEEP_RUNNING}")
    assert systemd_host.run("systemctl", "restart", "limited", check=False).returncode
    assert service(unit="limited").outcome == CHANGED
    assert states(systemd_host, "limited")[0] == "active"


def test_a_unit_that_requires_one_with_an_escaped_name_is_started(systemd_host, service):
    """An instance requires its template's slice, here system-wg\\x2dquick.slice."""
    systemd_host.add_unit("wg-quick@", samples.KEEP_RUNNING, start=False)
    assert [service(unit="wg-quick@wg0", dry=dry).outcome for dry in (True, False)] == [CHANGED, CHANGED]


def test_a_stop_names_a_unit_with_an_escaped_name_that_wants_it(systemd_host, service):
    systemd_host.add_unit("needed", samples.KEEP_RUNNING)
    systemd_host.add_unit(r"my\x2dapp", f"[Unit]\nWants=needed.service\n{samples.KEEP_RUNNING}")
    [notice] = service(unit="needed", state="stopped").notices
    assert r"start of my\x2dapp.service." in notice


@pytest.mark.parametrize("relation", ["Requires", "BindsTo"])
def test_a_stop_names_the_units_that_stop_with_it(systemd_host, service, relation):
    base, user = f"base-{relation}", f"user-{relation}"
    systemd_host.add_unit(base, samples.KEEP_RUNNING)
    systemd_host.add_unit(user, f"[Unit]\n{relation}={base}.service\n{samples.KEEP_RUNNING}")
    for dry in (True, False):
        [notice] = service(unit=base, state="stopped", dry=dry).notices
        assert f"{user}.service" in notice
    assert states(systemd_host, user)[0] != "active"
