"""docs/tutorial.md, typed into a terminal as it is printed, and the README's excerpts of it."""

import re
import shlex
import time

import pytest

from examples import demo_cluster
from tests.bed import needs, tools
from tests.bed.terminal import Terminal
from tests.docs import generate

TUTORIAL, README = generate.DOCS / "tutorial.md", tools.REPOSITORY / "README.md"
PROMPT = demo_cluster.PROMPT.rstrip()
VARYING = {"TIME": r"\d{4}-\d\d-\d\dT[\d:]+Z", "REVISION": r"\b[0-9a-f]{10}\b", "AGE": r"(?<=  )\d+[ms]\w*"}


def transcript(page):
    """Return each command of the console blocks, with the lines that it prints."""
    text = "".join(re.findall(r"^```console\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE))
    parts = (part.splitlines() for part in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:])
    return [(command, printed) for command, *printed in parts]


def steady(lines):
    """Return the lines without what differs between runs, and so without the columns' widths."""
    for name, pattern in VARYING.items():
        lines = [re.sub(pattern, name, line) for line in lines]
    return [" ".join(line.split()) for line in lines]


def if_failed_on(node, lines):
    """Return the lines as they are if this node has failed in place of node-1, and the others wait."""
    others = (each for each in demo_cluster.TUTORIAL_NODES if each != node)
    names = dict(zip(demo_cluster.TUTORIAL_NODES, (node, *others), strict=True))
    return [re.sub(r"node-\d", lambda found: names[found[0]], line) for line in lines]


def output_before_prompt(terminal, first_line):
    deadline = time.monotonic() + 120

    def has_prompt():
        assert time.monotonic() < deadline, "\n".join(["The command goes on:", *terminal.lines])
        return terminal.lines[first_line:][-1:] == [PROMPT]

    terminal.until(has_prompt)
    return terminal.lines[first_line:-1]


@pytest.mark.slow
def test_each_command_prints_what_the_tutorial_shows(tmp_path, monkeypatch):
    needs.control_plane()
    monkeypatch.chdir(tools.REPOSITORY)
    (start, greeting), *steps, (stop, farewell) = transcript(TUTORIAL)
    # The other tests are using .venv, so make must not install into it.
    program = [*shlex.split(start), "--assume-old=.venv/runtime.stamp"]
    variables = {"TMPDIR": str(tmp_path), "MAKEFLAGS": "", "MAKELEVEL": "0", "KUBECONFIG": str(tmp_path / "other")}

    with Terminal(program=program, rows=40, **variables) as terminal:
        assert output_before_prompt(terminal, 1) == greeting
        failed = "node-1"  # A rollout does not wait for node-1 to ask, so on a busy machine another can go first.
        for command, printed in steps:
            first_line = len(terminal.lines)
            terminal.press(command.replace("--node node-1", f"--node {failed}") + "\n")
            shown = output_before_prompt(terminal, first_line)
            failed = next((line.split()[0] for line in shown if re.match(r"node-\d +rolled-back", line)), failed)
            tells_of_the_failure = re.search("rolled-back|HealthCheckFailed", "".join(printed))
            assert steady(shown) == steady(if_failed_on(failed, printed) if tells_of_the_failure else printed), command

        first_line = len(terminal.lines)
        terminal.press(f"{stop}\n")
        assert terminal.finish() == 0
        assert terminal.lines[first_line:] == farewell

    assert list(tmp_path.iterdir()) == []


def test_the_readme_shows_the_tutorials_bad_change():
    (shown,) = transcript(README)
    (manifest,) = re.findall(r"^```yaml\n(.*?)^```", README.read_text(), re.DOTALL | re.MULTILINE)

    assert shown in transcript(TUTORIAL)
    assert manifest == (tools.REPOSITORY / "examples/tutorial/app.yaml").read_text().replace("= 4", "= four")


def test_the_readme_names_every_built_in_type():
    table = README.read_text().split("\n## Types\n")[1].split("\n## ")[0]

    assert set(re.findall(r"`(\w+)`", table)) == {role.name for role in (tools.REPOSITORY / "roles").iterdir()}
