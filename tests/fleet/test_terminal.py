"""What a user sees in a terminal of 80 columns, as an emulator draws it."""

import re
import signal
import sys

import pytest

from keel.cli import history_text, main, output
from keel.state import history
from tests import samples
from tests.bed.terminal import Terminal
from tests.cli import running
from tests.fleet import visiting

FAILURE = (
    "設定ファイルを読み込めませんでした。" * 3 + " The café is closed, and this message is much too long for one row."
)


def on_terminal(fleet, *arguments, **options):
    return Terminal(*arguments, "--kubeconfig", fleet.kubeconfig, "-n", fleet.namespace, **options)


def long_nodes(fleet, number):
    return [fleet.node(f"{index}.eu-central-1.compute.internal.example") for index in range(number)]


def starts(terminal, text):
    return sum(line.startswith(text) for line in terminal.lines)


def test_a_wait_is_drawn_in_place_and_leaves_a_table_that_fits(fleet):
    nodes = long_nodes(fleet, 3)
    fleet.create()
    with on_terminal(fleet, "status", "motd", "--watch") as terminal:
        terminal.until(lambda: "0 of 3 applied" in terminal.text)
        terminal.press("\n\n")
        fleet.report(nodes[0])
        # A view can arrive in pieces, and the bar is its last line.
        terminal.until(lambda: "1 of 3 applied" in terminal.text and starts(terminal, "[###"))
        assert (terminal.lines[0], starts(terminal, "NODE"), starts(terminal, "[###")) == ("$ keel", 1, 1)
        fleet.report(nodes[1], failed=True, message=FAILURE)
        assert terminal.finish() == 1
        assert (starts(terminal, "NODE"), starts(terminal, "["), terminal.echoes) == (1, 0, True)
    rows = terminal.lines[3:]
    assert all(line.startswith((*nodes, "    ", "note: ")) for line in rows), rows
    assert [line.split()[0] for line in rows if line.startswith(fleet.namespace)] == [nodes[1], nodes[2], nodes[0]]
    assert FAILURE.replace(" ", "") in terminal.text.replace(" ", "")
    *_, to_logs, to_retry = "\n".join(rows).split("\nnote: ")
    assert f"--node {nodes[1]}" in to_logs.splitlines()[-1]
    assert "kubectl wait --for=condition=Ready nc/motd" in to_retry.splitlines()[-1]
    assert f"{nodes[1]}   failed    DiskFull   " in (piped := fleet.keel("status", "motd").stdout)
    assert f"{FAILURE}\n" in piped


def test_a_watch_outlasts_a_short_screen_a_resize_and_ctrl_c(fleet):
    fleet.node("a")
    for index in range(30):
        fleet.create(f"containerd-registry-mirrors-{index}")
    with on_terminal(fleet, "status", "--watch", NO_COLOR="1") as terminal:
        terminal.until(lambda: "0 of 30 applied" in terminal.text)
        assert "... 10 more lines" in terminal.text
        terminal.resize(60, 12)
        terminal.until(lambda: re.search(r"\.\.\. 2\d more lines.*30 waiting", terminal.text))
        assert (starts(terminal, "NAME"), terminal.screen.display[0].split()[0]) == (1, "NAME")
        terminal.press("\x03")
        assert terminal.finish() == 130
        assert terminal.echoes
    assert (starts(terminal, "NAME"), starts(terminal, "containerd"), starts(terminal, "...")) == (1, 30, 0)
    assert not re.search(rb"\x1b\[[\d;]*m", terminal.sent)


@pytest.mark.parametrize("output_format", ["text", "json"])
def test_sigterm_leaves_the_terminal_its_echo_and_cursor(fleet, output_format):
    fleet.node("a")
    fleet.create()
    with on_terminal(fleet, "status", "motd", "--watch", "-o", output_format) as terminal:
        terminal.until(lambda: "0 of 1 applied" in terminal.text)
        terminal.process.terminate()
        assert (terminal.finish(), terminal.echoes, terminal.screen.cursor.hidden) == (-signal.SIGTERM, True, False)


@pytest.mark.parametrize(("term", "views"), [("xterm", 1), ("dumb", 2)])
def test_only_a_dumb_terminal_gets_each_view_of_maintenance_appended(fleet, term, views, request):
    request.addfinalizer(lambda: visiting.clear(fleet.plane, fleet.namespace, fleet.nodes))
    [node] = long_nodes(fleet, 1)
    fleet.create(disruption="Drain")
    visiting.enable(fleet.plane, fleet.namespace)
    with on_terminal(fleet, "maintenance", "-w", "--config-namespace", fleet.namespace, TERM=term) as terminal:
        terminal.until(lambda: "budgets[0]" in terminal.text)
        visiting.ask(fleet, node)
        terminal.until(lambda: f"{node}: Waiting" in terminal.text)
    assert starts(terminal, "Maintenance is on") == views
    assert (b"\x1b" in terminal.sent) == (term != "dumb")


def test_the_doctor_leads_with_problems_and_sums_up_the_rest(fleet):
    fleet.pause(fleet.node("a"))
    with on_terminal(fleet, "doctor") as terminal:
        assert terminal.finish() == 1
    levels = [line.split()[0].removesuffix(":") for line in terminal.lines[1:-1] if line[:1].strip()]
    assert levels == sorted(levels, key=["problem", "warning", "unchecked", "ok"].index)
    assert (levels[0], levels.count("ok"), terminal.text.count("The agent is not installed")) == ("problem", 1, 1)
    assert f"kubectl annotate node {fleet.nodes[0]} keel.tlspu.io/paused-" in terminal.text
    assert re.match(r"\d+ problems, \d+ warnings?", terminal.lines[-1])
    assert (terminal.text.count("admission polic"), "admission policies are missing" in terminal.text) == (1, True)


def test_the_doctor_names_each_missing_policy_if_asked_and_to_programs(fleet, monkeypatch):
    missing = [each for each in fleet.json("doctor") if (each["check"], each["level"]) == ("policies", "problem")]
    monkeypatch.setattr(output, "width", lambda *_, **__: 500)
    shown = fleet.keel("doctor", "-v").stdout
    assert missing[1:]
    assert [each for each in missing if f"problem (policies): {each['message']}" not in shown] == []


def test_help_fits_and_cuts_no_flag_in_two(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    for name in main.COMMANDS:
        lines = running.keel_here(name, "--help").stdout.splitlines()
        assert [line for line in lines if len(line) > 80 or re.search(r"\w-$", line)] == []


def test_a_group_without_its_command_shows_its_help_once():
    done = running.keel_here("bundle")
    assert (done.returncode, done.stderr.count("Usage:")) == (2, 1)


@pytest.mark.parametrize(("flag", "offered"), [("--wach", ["--watch"]), ("--wait", [])])
def test_only_a_near_flag_is_offered(flag, offered):
    assert re.findall(r"Did you mean '?([\w-]+)", running.keel_here("status", flag).stderr) == offered


def test_what_is_to_be_pasted_is_broken_only_as_a_shell_joins_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for arguments in (["new-type", "containerd_mirrors"], ["bundle", "build", ".", "--file", "our-node-roles.tar.gz"]):
        with Terminal(*arguments) as terminal:
            assert terminal.finish() == 0
        shown = terminal.sent.decode().replace("\\\r\n", "").splitlines()
        commands = [" ".join(line.split()) for line in shown if re.match(r" +(keel|kubectl) ", line)]
        assert commands
        assert all(re.search(r"(roles|--diff|TAG|\.gz)$", each) for each in commands), commands
        assert all(len(line) <= 80 for line in terminal.sent.decode().splitlines() if line.startswith(" "))


def test_a_history_breaks_no_name(monkeypatch, capsys):
    key = "platform/containerd-registry-mirrors-for-gpu-nodes"
    entry = history.Entry(
        id="a", time="2027-01-01T00:00:00.0Z", action="rolled-back", config=key, revision="0123456789"
    )
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("NO_COLOR", "1")
    history_text._print(entry)
    lines = capsys.readouterr().out.splitlines()
    assert (key in " ".join(lines).split(), max(map(len, lines)) <= 80) == (True, True)


def test_a_config_with_steps_leaves_no_column_empty(fleet):
    steps = [{"name": "a", "type": "file", "params": {"path": "/a", "content": ""}}]
    fleet.plane.apply(samples.nodeconfig("many", fleet.namespace) | {"spec": {"steps": steps}})
    assert fleet.keel("status").stdout.splitlines()[1].split()[:2] == ["many", "steps"]
    assert "/many (steps): " in fleet.keel("status", "many").stdout
