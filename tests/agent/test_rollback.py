"""Rollbacks by the real agent, on a host with systemd."""

import uuid

import pytest

from keel.state import history
from tests import samples
from tests.bed import proxy, wait

pytestmark = pytest.mark.slow


class App:
    """A unit that notes the config that each start finds, and stays up unless that is `bad`."""

    def __init__(self, host, extra="", content="old", path=None):
        self.host, self.name = host, f"app-{uuid.uuid4().hex[:8]}"
        self.path = path or f"/etc/{self.name}"
        host.run("tee", self.path, stdin=content)
        look = f"echo $$(cat {self.path}) >>/var/log/{self.name}; ! grep -q bad {self.path}"
        host.add_unit(self.name, f"{samples.KEEP_RUNNING}ExecStartPre=/bin/sh -c '{look}'\n{extra}")

    def spec(self, content, **more):
        params = {"path": self.path, "content": content}
        return {"params": params, "services": [self.name], "onFailureStrategy": "rollback", "interval": "1h", **more}

    @property
    def starts(self):
        return (self.host.root / "var/log" / self.name).read_text().split()

    @property
    def state(self):
        active = self.host.run("systemctl", "is-active", self.name, check=False).stdout.strip()
        return self.host.run("cat", self.path).stdout, active


def leftovers(host):
    directories = ("/etc", "/run", "/var/lib", "-maxdepth", "4")
    files = host.run("find", *directories, "-name", "*keel-undo*", "-o", "-name", "undo", check=False).stdout
    return files + host.run("systemctl", "list-units", "--all", "--plain", "--no-legend", "keel-undo*").stdout


def kill_once(agent):
    """Return a command that kills the agent's pod the first time."""
    return f"test -e {agent.pid_file} || exit 0; cat {agent.pid_file} | xargs kill -KILL; rm {agent.pid_file}"


@pytest.fixture
def new_host_agent(new_agent, namespace, systemd_host):
    def make(host=systemd_host, **options):
        return new_agent(f"--state-dir=/host/var/lib/{namespace} 100%", host=host, **options)

    return make


def test_a_change_that_breaks_a_unit_or_the_way_to_the_api_server_is_rolled_back(
    new_host_agent, systemd_host, control_plane
):
    # /run is not the state directory's file system. One start is all that its limit allows.
    app = App(systemd_host, "[Unit]\nStartLimitBurst=1\nStartLimitIntervalSec=1h\n", path="/run/rolled-back.conf")
    systemd_host.add_unit("was-stopped", samples.KEEP_RUNNING, start=False)
    with proxy.Proxy(control_plane) as way:
        agent = new_host_agent(kubeconfig=way.kubeconfig).start()
        agent.create("app", **app.spec("bad", services=[app.name, "was-stopped"]))
        entry = agent.wait_for_entry("app", phase="RolledBack", reason="RestartFailed", lastResult="error")
        assert (app.state, app.starts, entry["restartPending"]) == (("old", "active"), ["old", "bad", "old"], False)
        assert systemd_host.run("systemctl", "is-active", "was-stopped", check=False).stdout == "inactive\n"
        assert leftovers(systemd_host) == ""
        [undone] = history.parse(history.lines(systemd_host.root / f"var/lib/{agent.namespace} 100%")).entries
        assert (undone.action, undone.reason, undone.paths) == ("rolled-back", "RestartFailed", (app.path,))
        assert f"{app.name}.service" in undone.restarted

        check = {"command": "touch /run/checking; until [ -e /run/cut ]; do sleep 0.1; done", "timeout": "3s"}
        agent.edit("app", **app.spec("firewall", services=[], healthCheck=check))
        wait.until(lambda: systemd_host.run("test", "-e", "/run/checking", check=False).returncode == 0, "the check")
        way.refuse()
        systemd_host.run("touch", "/run/cut")
        wait.until(lambda: app.state[0] == "old", "the rollback")
        way.recover()
        agent.wait_for_entry("app", phase="RolledBack", reason="ClusterUnreachable")

        check = {"command": f"systemctl mask --runtime {app.name}; systemctl stop {app.name}; false", "timeout": "1ms"}
        systemd_host.run("mv", f"/etc/systemd/system/{app.name}.service", "/lib/systemd/system")
        agent.edit("app", **app.spec("new", healthCheck=check))
        entry = agent.wait_for_entry("app", phase="RolledBack", reason="HealthCheckFailed", restartPending=True)
        assert entry["message"].startswith(f"Rolled back, but {app.name}.service will not start.")
        assert app.state == ("old", "inactive")


def test_a_revision_that_was_rolled_back_is_tried_again_once_its_role_changes(new_host_agent, systemd_host):
    agent, app = new_host_agent(), App(systemd_host)

    def write_role(text):
        task = {"ansible.builtin.copy": {"dest": app.path, "content": text}}
        samples.write_role(agent.roles, "site", task, footprint={"owns": ["{path}"], "complete": True})

    write_role("bad")
    agent.start().create("app", type="site", **app.spec(""))
    bad = agent.wait_for_entry("app", phase="RolledBack")["roleDigest"]
    agent.stop()
    agent.start().catch_up()
    assert app.starts == ["old", "bad", "old"]

    write_role("new")
    assert agent.wait_for_entry("app", phase="Applied")["roleDigest"] != bad
    assert app.state == ("new", "active")


def test_the_next_agent_resumes_first_checks_and_commits(new_host_agent, systemd_host):
    agent = new_host_agent()
    app = App(systemd_host, f"ExecStop=/bin/sh -c '{kill_once(agent)}'\n")
    check = {"command": f"test ! -e /a-{app.name} && touch /run/{app.name}.checked"}
    agent.start().create("app", **app.spec("new", healthCheck=check))
    assert agent.process.wait(timeout=120) != 0
    agent.create_file(f"a-{app.name}")

    agent.start().wait_for_entry("app", phase="Applied", restartPending=False)

    systemd_host.run("rm", f"/run/{app.name}.checked", agent.pid_file)
    assert (app.state, app.starts, leftovers(systemd_host)) == (("new", "active"), ["old", "new"], "")


def test_with_the_pod_gone_the_timer_ends_its_module_and_rolls_the_change_back(new_host_agent, systemd_host):
    agent, app = new_host_agent(), App(systemd_host)
    script = f"echo bad >{app.path}; systemctl restart {app.name}; echo $$ >/run/module; {kill_once(agent)}; sleep 999"
    declared = {"owns": ["{path}"], "complete": True}
    samples.write_role(agent.roles, "fatal", {"ansible.builtin.shell": script}, footprint=declared)
    agent.start().create("app", type="fatal", **app.spec(""))
    assert agent.process.wait(timeout=120) != 0
    assert app.state == ("bad\n", "failed")
    # The deadline is brought forward. tests/e2e waits for a real one.
    timer = systemd_host.run("sh", "-c", "echo /run/systemd/system/keel-undo-*.timer").stdout.strip()
    systemd_host.run("sed", "-i", "s/^OnStartupSec=.*/OnStartupSec=1/", timer)
    systemd_host.run("systemctl", "daemon-reload")

    wait.until(lambda: leftovers(systemd_host).count("\n") == 1, "the host to leave only the marker")

    assert (app.state, app.starts) == (("old", "active"), ["old", "bad", "old"])
    assert "sleep" not in systemd_host.run("sh", "-c", "cat /proc/$(cat /run/module)/cmdline", check=False).stdout
    agent.start().wait_for_entry("app", phase="RolledBack", reason="DeadlinePassed", restartPending=False)
    assert (app.starts, leftovers(systemd_host)) == (["old", "bad", "old"], "")


def test_a_reboot_in_mid_change_restores_the_file_before_its_unit_starts(new_host_agent, fresh_host):
    agent, app = new_host_agent(fresh_host), App(fresh_host, "[Install]\nWantedBy=multi-user.target\n")
    fresh_host.run("systemctl", "enable", app.name)
    agent.start().create("app", **app.spec("new", healthCheck={"command": kill_once(agent)}))
    assert agent.process.wait(timeout=120) != 0

    fresh_host.reboot()

    assert (app.state, app.starts) == (("old", "active"), ["old", "new", "old"])
    agent.start().wait_for_entry("app", phase="RolledBack", reason="RebootedInChange", restartPending=False)
    assert (app.starts, leftovers(fresh_host)) == (["old", "new", "old"], "")
