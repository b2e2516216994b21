"""An ordinary role, run from a pod on a host that has systemd and no Python."""

import json
import platform

from tests import samples
from tests.bed import janitor, roots
from tests.engine import support

UNITS = {"by-service": "service", "by-systemd": "ansible.builtin.systemd", "by-systemd-service": "systemd_service"}


def test_an_ordinary_role_converges_and_its_handlers_reach_systemd(fresh_host, role):
    for unit in UNITS:
        fresh_host.add_unit(unit, samples.KEEP_RUNNING)
    fresh_host.add_unit("idle", f"{samples.KEEP_RUNNING}[Install]\nWantedBy=multi-user.target\n", start=False)
    fresh_host.run("ip", "address", "add", "192.0.2.7/32", "dev", "lo")
    (fresh_host.root / "etc/debian_version").write_text("99.1\n")
    (fresh_host.root / "usr/lib/os-release").write_text('NAME="Debian GNU/Linux"\nID=debian\nVERSION_ID="99"\n')
    handlers = [
        {"name": unit, module: {"name": unit, "state": "restarted"}, "listen": "restart"}
        for unit, module in UNITS.items()
    ]
    facts = "distribution distribution_major_version os_family pkg_mgr service_mgr hostname user_id user_dir"
    template = " ".join(f"{{{{ ansible_{name} }}}}" for name in facts.split())
    claims = [
        "'192.0.2.7' in ansible_lo | to_json and ansible_interfaces == ['lo']",
        "ansible_python.executable is undefined",
        "ansible_python.version.major == 3 and ansible_python_version == '3'",
        "ansible_env.keys() | reject('search', '(?i)_proxy$') | sort == ['HOME', 'PATH']",
        "seen.stdout_lines | reject('search', '(?i)^[a-z]+_proxy=') | sort == ['HOME=/root', 'PATH=' ~ path]",
    ]
    tasks = role(
        {"include_vars": "{{ ansible_os_family }}.yml"},
        {"user": {"name": "{{ account }}", "system": True, "create_home": False}, "become": True},
        {"template": {"src": "t.j2", "dest": "/etc/sample.conf", "owner": "{{ account }}"}, "notify": "restart"},
        {"lineinfile": {"path": "/etc/sample.list", "line": "one", "create": True, "validate": "grep -q one %s"}},
        {"service": {"name": "idle", "state": "started", "enabled": True}},
        {"command": "env", "register": "seen", "changed_when": False},
        {"assert": {"that": claims}},
        files={
            "vars/Debian.yml": "account: sample",
            "templates/t.j2": template,
            "handlers/main.yml": json.dumps(handlers),
        },
    )
    ensure = support.ensure_command("/host", tasks, {"path": roots.HOST_PATH}, gather_facts=True)
    command = fresh_host.pod("unshare", "--net", "--uts", "sh", "-c", 'hostname the-pod; exec "$@"', "sh", *ensure)

    def invocations():
        return {fresh_host.invocation_id(unit) for unit in UNITS}

    before = invocations()
    support.assert_succeeded(support.result_of(command), changed=True)
    after = invocations()
    assert (len(after), before & after) == (3, set())
    assert (fresh_host.root / "etc/sample.conf").read_text() == "Debian 99 Debian apt systemd bed-host root /root"
    seen = fresh_host.run(
        "sh", "-c", "stat -c %U /etc/sample.conf; systemctl is-active idle; systemctl is-enabled idle"
    )
    assert seen.stdout.split() == ["sample", "active", "enabled"]
    support.assert_succeeded(support.result_of(command), changed=False)
    assert invocations() == after


def test_a_systemctl_that_ignores_the_request_fails_the_run(systemd_host, role):
    systemd_host.add_unit("ignored", samples.KEEP_RUNNING)
    tasks = role({"systemd_service": "name=ignored state=restarted", "environment": {"SYSTEMD_OFFLINE": "1"}})
    result = support.result_of(systemd_host.pod(*support.ensure_command("/host", tasks)))
    assert (result.ok, result.reason) == (False, "NoServiceManager"), result


def test_where_systemd_is_not_running_a_unit_can_be_enabled_and_not_started(debian_root, role):
    states = {"service": "started", "systemd": "reloaded", "sysvinit": "restarted"}
    attempts = [
        {module: {"name": "idle", "state": state}, "register": module, "ignore_errors": True}
        for module, state in states.items()
    ]
    tasks = role(
        {"systemd_service": "name=idle enabled=true", "notify": "Restart it"},
        *attempts,
        {"assert": {"that": [f"'NoServiceManager' in {module}.msg" for module in states]}},
        files={"handlers/main.yml": "- {name: Restart it, systemd_service: name=idle state=restarted}"},
    )
    with janitor.Janitor() as cleaner:
        root = roots.writable_copy(debian_root, cleaner)
        units = root / "etc/systemd/system"
        (units / "idle.service").write_text(f"{samples.KEEP_RUNNING}[Install]\nWantedBy=multi-user.target\n")
        result = support.ensure(root, tasks)
        assert (units / "multi-user.target.wants/idle.service").is_symlink()
    assert (result.ok, result.changed, result.reason) == (False, True, "NoServiceManager"), result
    assert result.message.startswith('Task "Restart it" failed: idle cannot be restarted')


def test_a_temporary_directory_outlives_the_task_that_made_it(busybox_root, role):
    tasks = role({"tempfile": "state=directory", "register": "made"}, {"command": "touch {{ made.path }}/key"})
    support.assert_succeeded(support.ensure(busybox_root, tasks), changed=True)
    assert [path.rpartition("/")[2] for path in support.tree(busybox_root / "tmp")[1:]] == ["key"]


def test_python_facts_are_those_of_the_hosts_own_python(busybox_root, role):
    answer = json.dumps(["/bin/python3", "cpython", [3, 6, 8, "final", 0], True])
    (busybox_root / "bin/python3").write_text(f"#!/bin/sh\necho '{answer}'\n")
    (busybox_root / "bin/python3").chmod(0o755)
    claims = [
        "ansible_python_version == '3.6.8' and ansible_python.version.minor == 6",
        "ansible_python.executable == '/bin/python3'",
        f"ansible_architecture == '{platform.machine()}'",
    ]
    tasks = role({"ansible.builtin.setup": {"gather_subset": "min"}}, {"assert": {"that": claims}})
    support.assert_succeeded(support.ensure(busybox_root, tasks), changed=False)
