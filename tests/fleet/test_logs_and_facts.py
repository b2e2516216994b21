"""The API server is real. In place of a kubelet, a small server hands it each container's log."""

import contextlib
import json

import pytest
import structlog
import yaml

from keel.api import logrecords
from keel.api.logrecords import HostFactsRead, RunFinished
from keel.errors import KeelError
from keel.fleet import agentlog
from tests import samples
from tests.bed import agents
from tests.cli import running
from tests.fleet import kubelets, support

DETAIL = 'TASK [write]\nfatal: path="C:\\new" a=b\n\tüñí\n'


@pytest.fixture
def kubelet(fleet):
    with kubelets.serving(fleet.plane) as server:
        server.node = fleet.node("a", **server.status, nodeInfo={"kernelVersion": "6.1.0", "architecture": "amd64"})
        base = f"/api/v1/namespaces/{fleet.namespace}"
        labels = {"app.kubernetes.io/name": "keel", "app.kubernetes.io/component": "agent"}
        spec = {"nodeName": server.node, "containers": [{"name": "agent", "image": "keel"}]}
        spec |= {"hostPID": True, "serviceAccountName": "keel-agent"}
        restarted = {"name": "agent", "state": {"running": {}}, "lastState": {"terminated": {"exitCode": 1}}}
        fleet.plane.request("POST", f"{base}/serviceaccounts", {"metadata": {"name": "keel-agent"}})
        fleet.plane.request("POST", f"{base}/pods", {"metadata": {"name": "agent", "labels": labels}, "spec": spec})
        fleet.plane.request("PATCH", f"{base}/pods/agent/status", {"status": {"containerStatuses": [restarted]}})
        yield server
        fleet.plane.request("DELETE", f"{base}/pods/agent?gracePeriodSeconds=0")


def run_finished(fleet, result="error", name="motd", **fields):
    record = {"event": "run finished", "config": f"{fleet.namespace}/{name}", "timestamp": support.now()}
    return (
        json.dumps(record | {"result": result, "reason": "DiskFull", "message": "full", "detail": DETAIL} | fields)
        + "\n"
    )


@pytest.mark.parametrize("renderer", [structlog.processors.JSONRenderer(), structlog.processors.LogfmtRenderer()])
@pytest.mark.parametrize("detail", [DETAIL, "", "one\ntwo", 'x" config=other', "ends with \\"])
def test_a_record_is_read_as_it_was_logged(renderer, detail):
    record = {"event": "run finished", "config": "a/b", "detail": detail, "result": "error"}
    assert agentlog.parse(renderer(None, "info", dict(record))) == record


@pytest.mark.parametrize("line", ["", "Traceback (most recent call last):", '{"event": "run finished", "cut'])
def test_other_lines_hold_no_record(line):
    assert agentlog.parse(line) == {}


@pytest.mark.parametrize("renderer", [structlog.processors.JSONRenderer(), structlog.processors.LogfmtRenderer()])
@pytest.mark.parametrize(
    "record",
    [RunFinished(config="a/b", result="error", detail=DETAIL), HostFactsRead(os="debian", os_version="12")],
    ids=["run", "facts"],
)
def test_a_record_is_read_in_this_format_and_refused_in_a_later_one(renderer, record):
    def read(**changes):
        return agentlog.read(type(record), renderer(None, "info", {"event": record.event} | record.fields() | changes))

    assert (read(), read(added_later="x"), read(event="other")) == (record, record, None)
    with pytest.raises(KeelError, match="cannot read"):
        read(format_version=logrecords.VERSION + 1)


def test_the_first_releases_records_have_no_version_and_are_read():
    stamp = "timestamp=2026-01-01T00:00:00Z level=info"
    run = (
        f'{stamp} event="run finished" config=a/b result=error changed=true from_footprint=false '
        'restart_pending=false reason=DiskFull message="it is full"'
    )
    facts = (
        f'{stamp} event="host facts" hostname=a os=debian os_version=12 os_name="Debian GNU/Linux" kernel=6.1.0 '
        "boot_id=b machine_id= arch=amd64 server_url=https://10.0.0.1"
    )
    assert agentlog.read(RunFinished, run).message == "it is full"
    assert agentlog.read(HostFactsRead, facts).os_name == "Debian GNU/Linux"


def test_logs_prints_this_configs_last_failure_from_either_container(fleet, kubelet):
    fleet.create()
    fleet.report(kubelet.node, failed=True)
    failure, success = run_finished(fleet), run_finished(fleet, "success")
    earlier, other = run_finished(fleet, detail="earlier"), run_finished(fleet, name="motd2", detail="other")
    for current, previous, resolved in [
        (earlier + failure + other, earlier, False),
        (other, failure, False),
        (None, failure, False),
        (success, failure, True),
    ]:
        kubelet.logs = {"current": current, "previous": previous}
        found = fleet.json("logs", "motd", "--node", kubelet.node)["failure"]
        assert (found["detail"], found["source"], found["resolved"]) == (DETAIL, "log", resolved)
    assert DETAIL in fleet.keel("logs", "motd", "--node", kubelet.node).stdout


def test_logs_falls_back_to_the_status_and_says_why(fleet, kubelet):
    bare = fleet.node("b")
    fleet.create()
    kubelet.logs["current"] = run_finished(fleet, timestamp="2020-01-01T00:00:00Z")
    assert fleet.json("logs", "motd", "--node", kubelet.node)["failure"] is None
    assert fleet.keel("logs", "motd", "--node", "no-such-node").returncode == 2

    def why(node):
        fleet.report(node, failed=True)
        done = fleet.keel("logs", "motd", "--node", node)
        assert (done.returncode, done.stdout.splitlines()[1:]) == (0, ["the disk is full"])
        return done.stderr

    assert "does not go back to this failure" in why(kubelet.node)
    assert f"no agent pod on {bare}" in why(bare)
    fleet.become("nodeconfigs", "pods")
    assert 'cannot get resource "pods/log"' in why(kubelet.node)


def test_facts_names_what_only_the_agent_knows(fleet, kubelet):
    done = fleet.keel("facts", "--node", kubelet.node)
    facts = yaml.safe_load(done.stdout)
    assert (facts["Node"]["OS"], facts["Node"]["Kernel"], facts["Cluster"]["ServerURL"]) == ("", "6.1.0", "")
    assert "Node.OSName and Cluster.ServerURL, so they are empty" in done.stderr


def test_the_commands_agree_with_a_real_agent(fleet, kubelet, tmp_path):
    agent = agents.Agent(fleet.plane, fleet.namespace, tmp_path, node=kubelet.node)
    (agent.root / "etc").mkdir()
    (agent.root / "etc/os-release").write_text('ID=debian\nVERSION_ID="12"\nNAME="Debian GNU/Linux"\n')
    (agent.root / "sys/block/sda/device").mkdir(parents=True)
    (agent.root / "sys/block/sda/size").write_text("8\n")
    (agent.root / "sys/block/sda/device/model").write_text('A "b" \\n é\n')
    new = "{{ .Node.Machine }} {{ .Node.OSFamily }} {{ first .Node.Disks | required `no disk` }}"
    params = {"path": "/facts", "content": "{{ .Node }} {{ .Cluster }} " + new}
    fleet.plane.request("POST", f"/api/v1/namespaces/{fleet.namespace}/configmaps", {"metadata": {"name": "trigger"}})
    fleet.create(params=params, watchConfigMaps=[{"name": "trigger"}])
    fleet.create("broken", params={"path": "/etc", "content": ""})
    with contextlib.closing(agent.start()):
        assert fleet.keel("status", "motd", "--watch", "--timeout", "2m").returncode == 0
        assert fleet.keel("run", "broken", "--wait", "--timeout", "2m").returncode == 1
    kubelet.logs["current"] = (tmp_path / "agent.log").read_text()

    failure = fleet.json("logs", "broken", "--node", agent.node)["failure"]
    assert (failure["reason"], failure["source"]) == ("NotARegularFile", "log")
    (tmp_path / "facts.yaml").write_text(fleet.keel("facts", "--node", agent.node).stdout)
    path = running.save(tmp_path, json.dumps(samples.nodeconfig(params=params)))
    rendered = running.keel_here("render", "-f", path, "--facts-file", tmp_path / "facts.yaml", "-o", "json")
    assert "Debian GNU/Linux" in rendered.stdout
    assert json.loads(rendered.stdout)[0]["params"]["content"] == (agent.root / "facts").read_text()


@pytest.mark.slow
def test_logs_has_the_journal_of_a_unit_whose_restart_was_rolled_back(fleet, kubelet, systemd_host, tmp_path):
    unit, path = fleet.namespace, f"/etc/{fleet.namespace}.conf"
    script = f"echo reading; test -e {path} || exec sleep infinity; echo bad key; sleep 0.2; exit 3"
    systemd_host.add_unit(unit, f"[Service]\nExecStart=/bin/sh -c '{script}'\n")
    fleet.create(params={"path": path, "content": ""}, services=[unit], onFailureStrategy="rollback")
    agent = agents.Agent(fleet.plane, fleet.namespace, tmp_path, node=kubelet.node, host=systemd_host)
    with contextlib.closing(agent.start()):
        agent.wait_for_entry("motd", phase="RolledBack")
    kubelet.logs["current"] = (tmp_path / "agent.log").read_text()

    shown = fleet.keel("logs", "motd", "--node", agent.node).stdout
    assert shown.endswith(f'"bad key".\n\nThe journal of {unit}.service:\nreading\nbad key\n')
