"""What a type can rely on, shown with the `command` example under the real agent and the stock CRD."""

import contextlib
import shutil
import uuid

import pytest

from keel.registry import catalog
from keel.scaffold import role as scaffold
from tests import samples
from tests.bed import agents, tools
from tests.cli.running import keel

COMMAND = tools.REPOSITORY / "examples/command/roles/command"


@pytest.fixture(scope="module")
def agent(control_plane, systemd_host, tmp_path_factory):
    namespace = control_plane.create_namespace()
    made = agents.Agent(control_plane, namespace, tmp_path_factory.mktemp("agent"), host=systemd_host)
    control_plane.create_node(made.node)
    shutil.copytree(COMMAND, made.roles / "command")
    samples.write_role(made.roles, "note", {"keel.host.file": {"path": "{{ where }}", "content": "noted"}})
    broken = {"meta/argument_specs.yml": "argument_specs: ["}
    samples.write_role(made.roles, "broken", {"ansible.builtin.ping": {}}, files=broken)
    with contextlib.closing(made):
        yield made.start()


@pytest.fixture
def unit(systemd_host):
    name = f"app-{uuid.uuid4().hex[:8]}"
    systemd_host.add_unit(name, samples.KEEP_RUNNING)
    return name


@pytest.fixture(scope="module")
def ran(agent, systemd_host):
    """One run of a command, for several tests: its entry, what it wrote, and whether its service was restarted."""
    unit = f"app-{uuid.uuid4().hex[:8]}"
    systemd_host.add_unit(unit, samples.KEEP_RUNNING)
    before = systemd_host.invocation_id(unit)
    command = f'who={{{{ .Node.Name }}}}; echo "$who" "$(cat /etc/machine-id)" >/var/tmp/{unit}'
    agent.create("works", type="command", params={"command": command}, services=[unit])
    entry = agent.wait_for_entry("works", observedGeneration=1)
    written = (systemd_host.root / "var/tmp" / unit).read_text().split()
    return {"entry": entry, "written": written, "restarted": systemd_host.invocation_id(unit) != before}


def test_a_role_in_the_roles_path_is_a_type_with_no_change_to_code_or_crd(ran):
    assert "command" not in catalog.load().types
    assert ran["entry"]["lastResult"] == "success"


def test_a_new_types_params_are_rendered_with_no_change_to_the_templates(ran, agent):
    assert ran["written"][0] == agent.node


def test_a_command_acts_on_the_host_and_not_on_the_container(ran, systemd_host):
    assert ran["written"][1:] == [systemd_host.run("cat", "/etc/machine-id").stdout.strip()]


def test_a_command_reports_no_change_and_so_restarts_nothing(ran):
    assert (ran["entry"]["changed"], ran["restarted"]) == (False, False)


def test_a_type_that_reports_a_change_restarts_services(agent, systemd_host, unit):
    before = systemd_host.invocation_id(unit)
    agent.create("changes", type="note", params={"where": f"/var/tmp/{unit}"}, services=[unit])
    agent.wait_for_entry("changes", changed=True, restartPending=False, lastResult="success")
    assert systemd_host.invocation_id(unit) != before


def test_a_failed_command_shows_its_cause_and_restarts_nothing(agent, systemd_host, unit):
    before = systemd_host.invocation_id(unit)
    agent.create("fails", type="command", params={"command": "cat /no/such/file"}, services=[unit])
    entry = agent.wait_for_entry("fails", lastResult="error")
    agent.delete("fails")
    assert "Run the command" in entry["message"]
    assert "/no/such/file: No such file or directory" in entry["message"]
    assert (entry["changed"], entry["restartPending"], systemd_host.invocation_id(unit)) == (False, False, before)


@pytest.mark.parametrize(
    ("params", "said"),
    [
        pytest.param({}, "command is required", id="missing"),
        pytest.param({"command": ""}, "params.command", id="empty"),
        pytest.param({"command": " \n"}, "Give the command to run.", id="blank"),
        pytest.param({"command": "true", "comand": "true"}, "comand", id="unknown"),
        # Rendering would fail first, with another message.
        pytest.param({"command": "{{ .Node.Nothing }}", "extra": ""}, "extra", id="before-rendering"),
    ],
)
def test_params_are_validated_before_anything_runs_and_status_says_why(agent, params, said):
    name = f"invalid-{uuid.uuid4().hex[:8]}"
    agent.create(name, type="command", params=params)
    entry = agent.wait_for_entry(name, lastResult="error")
    agent.delete(name)
    assert said in entry["message"]
    assert entry["reason"] != "RoleFailed"


def test_the_name_in_spec_type_selects_the_role(agent):
    agent.create("misnamed", type="comand", params={"command": "true"})
    entry = agent.wait_for_entry("misnamed", reason="UnknownType")
    assert 'Did you mean "command"?' in entry["message"]


def test_a_role_that_was_broken_at_start_up_fails_only_its_own_configs(agent, ran):
    agent.create("broken", type="broken", params={})
    assert "argument_specs.yml" in agent.wait_for_entry("broken", reason="InvalidRole")["message"]
    assert ran["entry"]["lastResult"] == "success"


@pytest.mark.parametrize(
    ("name", "said"),
    [
        pytest.param(" ", "is empty", id="empty-name"),
        pytest.param("file", "already defined", id="duplicate-name"),
    ],
)
def test_a_bad_registration_stops_the_agent_at_start_up_and_names_its_directory(control_plane, tmp_path, name, said):
    role = samples.write_role(tmp_path / "roles", name, {"ansible.builtin.ping": {}})
    flags = ["--host-root", tmp_path, "--kubeconfig", control_plane.kubeconfig, "--roles-path", role.parent]
    done = keel("agent", "--node-name", "never", *flags)
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    assert str(role) in line
    assert said in line


def test_a_new_type_replaces_its_file_atomically_and_says_that_it_changed(tmp_path):
    example = scaffold.write("motd", tmp_path / "roles") / "example.yaml"
    target = tmp_path / "root/etc/keel/motd.conf"
    target.parent.mkdir(parents=True)
    target.write_text("old\n")
    with target.open() as reader:
        done = keel("apply", "-f", example, "--roles-path", tmp_path / "roles", "--root", tmp_path / "root")
        assert reader.read() == "old\n"
    assert done.stdout.startswith("changed"), done.stderr
    assert target.read_text().endswith("Welcome to this node.\n")
