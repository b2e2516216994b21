"""`keel apply` in a pod, against the host's real systemd."""

import json
import subprocess
import sys
import uuid

import pytest

from keel.state.journal import Journal
from tests import samples

pytestmark = pytest.mark.slow


class Scene:
    """A corner of the shared host: every unit and file has this test's prefix."""

    def __init__(self, host, directory):
        self.host = host
        self.roles = directory
        self.prefix = f"t{uuid.uuid4().hex[:8]}"
        self.path = f"/etc/{self.prefix}.conf"
        self.pid_file = f"/run/{self.prefix}.pid"

    def unit(self, name, extra="", command="/bin/sleep infinity", start=True):
        count = f"ExecStartPre=/bin/sh -c 'echo >>/run/{self.prefix}-{name}.starts'"
        self.host.add_unit(f"{self.prefix}-{name}", f"[Service]\n{count}\nExecStart={command}\n{extra}\n", start)
        return f"{self.prefix}-{name}"

    def starts(self, unit):
        return len(self.host.run("cat", f"/run/{unit}.starts", check=False).stdout)

    def config(self, *services, content="text", name="config", type="file", path=None, **spec):
        params = {"path": path or self.path, "content": content}
        return samples.nodeconfig(f"{self.prefix}-{name}", type=type, params=params, services=services, **spec)

    def of_type(self, kind, *services, **params):
        return samples.nodeconfig(
            f"{self.prefix}-{kind.replace('_', '-')}", type=kind, params=params, services=services
        )

    def apply(self, *configs, flags=()):
        """Return the results, or None if Keel was killed."""
        keel = [sys.executable, "-m", "keel", "apply", "-f-", "--root=/host", "-ojson", f"--roles-path={self.roles}"]
        argv = self.host.pod("sh", "-c", f'echo $$ >/host{self.pid_file}; exec "$@"', "sh", *keel, *flags)
        text = "\n---\n".join(map(json.dumps, configs))
        done = subprocess.run(argv, input=text, capture_output=True, text=True, timeout=300, check=False)
        print(done.stderr)
        return json.loads(done.stdout) if done.stdout else None

    def expect(self, config, result, changed, flags=()):
        [outcome] = self.apply(config, flags=flags)
        assert (outcome["result"], outcome["changed"]) == (result, changed), outcome["message"]
        return outcome["message"]

    def role(self, then, owns=("{path}",)):
        """Add the type `writer`: it writes the file, then runs `then` if the host has the file that `arm` makes."""
        write = {"ansible.builtin.copy": {"dest": "{{ path }}", "content": "{{ content }}"}}
        script = f"if rm /run/{self.prefix}.armed; then {then}; fi"
        samples.write_role(
            self.roles,
            "writer",
            write,
            {"ansible.builtin.shell": script, "changed_when": False},
            owns=owns,
            files={"defaults/main.yml": "{path: '', content: ''}"},
        )

    def arm(self):
        self.host.run("touch", f"/run/{self.prefix}.armed")


@pytest.fixture
def scene(systemd_host, tmp_path):
    return Scene(systemd_host, tmp_path)


def test_services_restart_on_a_change_only_and_not_for_being_added(scene):
    first, added = scene.unit("first"), scene.unit("added")

    assert scene.expect(scene.config(first), "success", True) == "configuration applied, services restarted"
    scene.expect(scene.config(first, added), "success", False)

    assert (scene.starts(first), scene.starts(added)) == (2, 1)


def test_daemon_reload_comes_before_the_restart(scene):
    unit = scene.unit("app")
    dropin = f"[Service]\nExecStartPre=/bin/touch /run/{unit}.reloaded\n"

    scene.expect(
        scene.config(unit, content=dropin, path=f"/etc/systemd/system/{unit}.service.d/a.conf"), "success", True
    )

    assert scene.host.run("test", "-e", f"/run/{unit}.reloaded", check=False).returncode == 0


def test_configs_in_one_pass_share_a_restart_and_each_reports_its_own_result(scene):
    unit = scene.unit("app")
    configs = [scene.config(unit, name=name, path=f"{scene.path}.{name}") for name in ("one", "two")]

    results = scene.apply(configs[0], scene.config(unit, name="bad", path="/etc"), configs[1])

    assert [each["result"] for each in results] == ["success", "error", "success"]
    assert scene.starts(unit) == 2


def test_the_units_of_several_configs_are_watched_together_and_a_kill_meanwhile_repeats_no_restart(scene):
    first = scene.unit("first")
    killer = scene.unit("killer", f"ExecStartPre=/bin/sh -c 'kill -KILL $$(cat {scene.pid_file})'", start=False)
    wishes = {"a": [first], "b": [], "c": [killer]}
    configs = [scene.config(*units, name=name, path=f"{scene.path}.{name}") for name, units in wishes.items()]

    assert scene.apply(*configs) is None

    record = Journal(scene.host.root / "var/lib/keel").read(f"default/{scene.prefix}-a")
    assert list(record.restarts.restarting) == [f"{first}.service"]
    assert [each["result"] for each in scene.apply(*configs)] == ["success"] * 3
    assert (scene.starts(first), scene.starts(killer)) == (2, 1)


def test_a_unit_that_a_later_restart_disturbs_must_stay_up_after_its_last_start(scene):
    def failing_at(start, name, after):
        count = f"$$(wc -l </run/{scene.prefix}-{name}.starts)"
        return f"/bin/sh -c 'test {count} = {start} || exec sleep infinity; sleep {after}; exit 1'"

    whole = scene.unit("whole")
    rival = scene.unit("rival", f"ExecStartPre=/bin/systemctl stop {scene.prefix}-ousted", start=False)
    part_of = f"[Unit]\nPartOf={whole}.service\nAfter={whole}.service"
    part = scene.unit("part", part_of)
    expected = {
        part: "services restarted",
        scene.unit("frail", part_of, failing_at(3, "frail", 1.9)): "stopped right after the restart (exit-code",
        scene.unit("crashed", "Restart=always\nRestartSec=0", failing_at(2, "crashed", 1)): "keeps crashing",
        scene.unit("ousted"): "perhaps through another unit",
        whole: "services restarted",
        rival: "services restarted",
    }

    results = scene.apply(*(scene.config(unit, name=unit, path=f"/etc/{unit}") for unit in expected))

    by_name = {each["name"].removeprefix(f"{scene.prefix}-"): each for each in results}
    for unit, words in expected.items():
        assert words in by_name[unit]["message"], by_name[unit]
    assert (scene.starts(part), scene.starts(whole)) == (3, 2)


def test_a_unit_is_judged_by_its_own_two_seconds_if_a_later_one_is_slow_or_meant_to_stop_it(scene):
    brief = scene.unit("brief", command="/bin/sleep 3", start=False)
    outlast = f"ExecStartPre=/bin/sh -c 'while systemctl is-active {brief}; do sleep 0.1; done'"
    slow = scene.unit("slow", outlast, start=False)
    rival = scene.unit("rival", f"[Unit]\nConflicts={slow}.service", start=False)
    script = scene.unit("script", "Type=oneshot", f"/bin/systemctl stop {rival}", start=False)

    scene.expect(scene.config(brief, slow, rival, script), "success", True)

    assert [scene.starts(unit) for unit in (brief, slow, rival, script)] == [1, 1, 1, 1]


def test_check_and_no_restart_restart_nothing_and_the_restart_stays_pending(scene):
    unit = scene.unit("app")

    assert f"would restart {unit}" in scene.expect(scene.config(unit), "success", True, ["--check"])
    assert "still pending" in scene.expect(scene.config(unit), "success", True, ["--no-restart"])
    assert scene.starts(unit) == 1

    scene.expect(scene.config(unit), "success", False)
    assert scene.starts(unit) == 2


def test_a_one_shot_unit_that_ran_well_counts_as_restarted(scene):
    unit = scene.unit("once", "Type=oneshot", command="/bin/true", start=False)

    scene.expect(scene.config(unit), "success", True)

    assert scene.starts(unit) == 1


@pytest.mark.parametrize("ignored", ["restart", "show"])
def test_a_call_that_systemctl_ignores_is_an_error_and_the_restart_stays_pending(fresh_host, tmp_path, ignored):
    scene = Scene(fresh_host, tmp_path)
    unit = scene.unit("app")
    # The real systemctl, told that it is offline: it then does nothing and exits 0.
    wrapper = fresh_host.root / "usr/local/bin/systemctl"
    wrapper.write_text(f'#!/bin/sh\n[ "$3" != {ignored} ] || export SYSTEMD_OFFLINE=1\nexec /bin/systemctl "$@"\n')
    wrapper.chmod(0o755)

    assert unit in scene.expect(scene.config(unit), "error", True)
    wrapper.unlink()

    scene.expect(scene.config(unit), "success", False)
    assert scene.starts(unit) == 2


def test_a_unit_that_dies_at_once_loops_is_skipped_or_is_missing_is_an_error(scene):
    faults = {
        scene.unit("dies", command="/bin/sh -c 'sleep 0.3; exit 1'", start=False): "stopped right after",
        scene.unit("loops", "Restart=always\nRestartSec=1", "/bin/sh -c 'sleep 0.5; exit 1'", False): "keeps crashing",
        scene.unit("skipped", "[Unit]\nConditionPathExists=/absent", start=False): "after the restart|conditions",
        f"{scene.prefix}-missing": "has no unit",
    }
    configs = [scene.config(unit, name=unit, path=f"/etc/{unit}") for unit in faults]

    results = scene.apply(*configs)

    scene.host.run("systemctl", "stop", f"{scene.prefix}-loops")
    for result, (unit, words) in zip(results, faults.items(), strict=True):
        assert (result["result"], unit in result["message"]) == ("error", True), result
        assert any(each in result["message"] for each in words.split("|")), result


def test_a_unit_that_never_finishes_starting_is_an_error_after_the_timeout(scene):
    unit = scene.unit("stuck", "Type=notify\nTimeoutStartSec=infinity", start=False)
    scene.expect(scene.config(unit), "success", True, ["--no-restart"])
    # A type with no module, so that only the restart can use up the timeout.
    samples.write_role(scene.roles, "idle", {"ansible.builtin.debug": {"msg": "idle"}})

    message = scene.expect(scene.config(unit, type="idle"), "error", False, ["--default-timeout=8s"])

    scene.host.run("systemctl", "stop", unit)
    assert "did not finish restarting within 8s" in message


def test_a_kill_between_the_write_and_the_restart_still_restarts_and_one_in_a_no_op_does_not(scene):
    unit = scene.unit("app")
    config = scene.config(unit, type="writer")
    scene.role(f"kill -KILL $(cat {scene.pid_file})")

    scene.arm()
    assert (scene.apply(config), scene.starts(unit)) == (None, 1)
    scene.expect(config, "success", False)
    assert scene.starts(unit) == 2

    scene.arm()
    assert scene.apply(config) is None
    scene.expect(config, "success", False)
    assert scene.starts(unit) == 2


def test_a_role_that_changes_and_then_fails_keeps_the_restart_pending_until_it_succeeds(scene):
    unit = scene.unit("app")
    config = scene.config(unit, type="writer")
    scene.role("exit 1", owns=None)
    scene.arm()

    scene.expect(config, "error", True)
    assert scene.starts(unit) == 1

    scene.expect(config, "success", False)
    assert scene.starts(unit) == 2


def test_a_bad_service_name_is_refused_before_the_role_runs(scene):
    names = ["--now", "a*", "/x", "a b", "{{ .Node.ExternalIP }}", '{{ "a*" }}']

    results = scene.apply(*(scene.config(name, name=str(index)) for index, name in enumerate(names)))

    assert [result["result"] for result in results] == ["error"] * len(names)
    assert not (scene.host.root / scene.path[1:]).exists()


def test_a_failed_unit_does_not_stop_the_next_and_the_retry_leaves_that_one_alone(scene):
    first = scene.unit("first", f"ExecStartPre=/bin/test -e /run/{scene.prefix}.armed", start=False)
    second = scene.unit("second")

    message = scene.expect(scene.config(first, second), "error", True)
    assert (first in message, second in message, scene.starts(second)) == (True, False, 2)

    scene.arm()
    scene.expect(scene.config(first, second), "success", False)
    assert (scene.starts(first), scene.starts(second)) == (2, 2)


def test_correcting_a_misspelled_service_makes_the_restart_that_was_pending(scene):
    unit = scene.unit("app")
    scene.expect(scene.config(f"{unit}x"), "error", True)

    scene.expect(scene.config(unit), "success", False)

    assert scene.starts(unit) == 2


def test_a_corrected_config_starts_a_unit_that_has_used_up_its_start_limit(scene):
    limit = "[Unit]\nStartLimitIntervalSec=1h\nStartLimitBurst=2"
    unit = scene.unit("app", f"ExecStartPre=/bin/grep -q good {scene.path}\n{limit}", start=False)
    # A daemon-reload clears the limit too, so it is used up after that: by the unit that is restarted first.
    thrice = f"for try in 1 2 3; do systemctl restart {unit} || touch /run/{unit}.refused; done"
    earlier = scene.unit("earlier", "Type=oneshot", f"/bin/sh -c '{thrice}'", start=False)

    scene.expect(scene.config(earlier, unit, content="good"), "success", True)

    assert scene.host.run("test", "-e", f"/run/{unit}.refused", check=False).returncode == 0
    assert scene.host.run("systemctl", "is-active", unit).stdout == "active\n"


def test_a_reboot_pays_the_restart_of_a_unit_that_it_starts(fresh_host, tmp_path):
    scene = Scene(fresh_host, tmp_path)
    unit = scene.unit("app", "[Install]\nWantedBy=multi-user.target")
    fresh_host.run("systemctl", "enable", unit)
    scene.expect(scene.config(unit), "success", True, ["--no-restart"])
    fresh_host.reboot()

    scene.expect(scene.config(unit), "success", False)

    assert scene.starts(unit) == 1  # The count is in /run, so it began again at the boot.


def test_a_one_shot_unit_that_kills_keel_is_not_run_again(scene):
    unit = scene.unit("once", "Type=oneshot", f"/bin/sh -c 'kill -KILL $$(cat {scene.pid_file})'", start=False)
    assert scene.apply(scene.config(unit)) is None

    scene.expect(scene.config(unit), "success", False)

    assert scene.starts(unit) == 1


def test_a_root_with_no_running_systemd_is_an_error_and_the_restart_stays_pending(tmp_path):
    config = samples.nodeconfig(params={"path": "/file", "content": ""}, services=["app"])
    argv = [sys.executable, "-m", "keel", "apply", "-f-", f"--root={tmp_path}"]

    done = subprocess.run(argv, input=json.dumps(config), capture_output=True, text=True, check=False)

    assert (done.returncode, "No systemd is running" in done.stdout) == (1, True)
    assert Journal(tmp_path / "var/lib/keel").read("default/sample").restarts


def test_reload_and_try_restart_act_on_a_running_unit_and_leave_a_stopped_one_stopped(scene):
    reloaded = scene.unit("reloaded", f"ExecReload=/bin/touch /run/{scene.prefix}.reloaded")
    restarted, stopped, unable = scene.unit("restarted"), scene.unit("stopped", start=False), scene.unit("unable")
    wishes = [("Reload", reloaded, stopped), ("TryRestart", restarted, stopped), ("Reload", unable)]
    configs = [
        scene.config(*units, name=str(index), path=f"{scene.path}.{index}", serviceAction=action)
        for index, (action, *units) in enumerate(wishes)
    ]

    results = scene.apply(*configs)

    assert [each["result"] for each in results] == ["success", "success", "error"]
    assert [scene.starts(unit) for unit in (reloaded, restarted, stopped, unable)] == [1, 2, 0, 1]
    assert scene.host.run("test", "-e", f"/run/{scene.prefix}.reloaded", check=False).returncode == 0


def test_try_restart_does_not_take_a_unit_that_its_own_change_broke_for_a_stopped_one(scene):
    scene.host.run("sh", "-c", f"echo good >{scene.path}")
    unit = scene.unit("app", f"ExecStartPre=/bin/grep -q good {scene.path}")
    scene.expect(scene.config(unit, content="bad", serviceAction="TryRestart"), "error", True)

    scene.expect(scene.config(unit, content="good again", serviceAction="TryRestart"), "success", True)

    assert scene.host.run("systemctl", "is-active", unit).stdout == "active\n"


def test_a_dependent_starts_after_the_restart_that_its_dependency_needs(scene):
    unit = scene.unit("app", f"ExecStartPre=/bin/test ! -e {scene.path}.dependent")
    needs = [{"name": f"{scene.prefix}-config"}]

    results = scene.apply(
        scene.config(name="first", path=f"{scene.path}.dependent", dependsOn=needs), scene.config(unit)
    )

    assert ([each["result"] for each in results], scene.starts(unit)) == (["success", "success"], 2)


def test_only_keels_own_change_to_a_unit_file_restarts_it(scene):
    unit = scene.unit("app")
    file = scene.host.root / f"etc/systemd/system/{unit}.service"
    whole = scene.of_type("systemd_unit", unit, unit=file.name, content=file.read_text())
    dropin = scene.config(content="[Service]\nNice=4\n", path=f"/etc/systemd/system/{file.name}.d/other.conf")

    assert [each["result"] for each in scene.apply(dropin, whole)] == ["success", "success"]
    assert scene.host.run("systemctl", "show", "--value", "--property=Nice", unit).stdout == "4\n"
    file.touch()
    assert "restart" not in scene.expect(whole, "success", True, ["--check"])
    scene.expect(whole, "success", True)
    assert scene.starts(unit) == 1

    whole["spec"]["params"]["content"] += "# Edited.\n"
    scene.expect(whole, "success", True)
    assert scene.starts(unit) == 2


def test_a_kill_between_writing_a_unit_and_the_reload_still_restarts_it(scene):
    unit = scene.unit("app")
    config = scene.of_type("systemd_unit", unit, unit=f"{unit}.service", dropin="nice", content="[Service]\nNice=5\n")
    wrapper = scene.host.root / "usr/local/bin/systemctl"
    kill = f"kill -KILL $(cat {scene.pid_file}) $PPID; exit 1"
    wrapper.write_text(f'#!/bin/sh\n[ "$3" != daemon-reload ] || {{ {kill}; }}\nexec /bin/systemctl "$@"\n')
    wrapper.chmod(0o755)
    try:
        assert scene.apply(config) is None
    finally:
        wrapper.unlink()

    scene.expect(config, "success", True)

    assert scene.starts(unit) == 2


def test_the_message_of_a_stop_names_the_socket_that_will_start_the_unit(scene):
    unit = scene.unit("app", start=False)
    scene.host.add_unit(f"{unit}.socket", f"[Socket]\nListenStream=/run/{unit}.sock\n")

    message = scene.expect(scene.of_type("service", unit=unit, state="stopped"), "success", False)

    assert f"{unit}.socket will start" in message


@pytest.mark.parametrize("proc", ["mount -t proc proc proc", ""], ids=["with-proc", "without-proc"])
def test_a_chroot_with_run_bound_in_never_reaches_the_outer_systemd(fresh_host, tmp_path, proc):
    scene = Scene(fresh_host, tmp_path)
    unit = scene.unit("outer")
    binds = "for each in usr dev run; do mount --rbind /$each $each; done"
    build = f"mkdir /srv/image; cd /srv/image; mkdir usr dev run proc tmp var; cp -a /etc /bin /sbin /lib* .; {binds}"
    fresh_host.run("sh", "-ec", f"{build}; {proc}")
    stop = {"name": unit, "state": "stopped"}
    samples.write_role(scene.roles, "stock_systemd", {"ansible.builtin.systemd_service": stop})
    samples.write_role(scene.roles, "stock_service", {"ansible.builtin.service": stop})
    refused = [
        scene.of_type("service", unit=unit, state="stopped"),
        scene.of_type("systemd_unit", unit=f"{unit}.service", dropin="a", content="[Service]\n", active="true"),
        scene.config(unit),
        scene.config(name="guarded", path=f"{scene.path}.guarded", onFailureStrategy="rollback"),
        scene.of_type("stock_systemd"),
        scene.of_type("stock_service"),
    ]
    root = "--root=/host/srv/image"

    def reloads():
        return fresh_host.run("journalctl", "_PID=1", "--grep=Reloading").stdout

    before = reloads()
    for flags in ([root, "--check"], [root]):
        for each in scene.apply(*refused, flags=flags):
            assert (each["result"], each["changed"], "Unmount" in each["message"]) == ("error", False, True), each
    assert not list((fresh_host.root / "srv/image/etc").glob(f"{scene.prefix}*"))

    # What needs no running systemd works, as in any root that is not booted.
    text = f"{samples.KEEP_RUNNING}[Install]\nWantedBy=multi-user.target\n"
    offline = scene.of_type("systemd_unit", unit, unit="inner.service", content=text, enabled="true")
    scene.expect(offline, "success", True, [root, "--no-restart"])
    assert (fresh_host.root / "srv/image/etc/systemd/system/multi-user.target.wants/inner.service").is_symlink()
    assert (fresh_host.run("systemctl", "is-active", unit).stdout, scene.starts(unit)) == ("active\n", 1)
    assert reloads() == before
