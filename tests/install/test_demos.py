import os
import re
import sys
from pathlib import Path

from tests.bed import commands, needs, tools


def run_demo(temporary, *argv):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return commands.run(*argv, cwd=tools.REPOSITORY, env=os.environ | {"PATH": path, "TMPDIR": str(temporary)}).stdout


def test_the_demo_writes_a_file_then_changes_nothing(tmp_path):
    output = run_demo(tmp_path, "sh", "examples/demo.sh")

    _, first, second = output.split("$ keel apply")
    assert "Welcome to this node. Keel manages this file." in first
    assert re.search(r"\bchanged\b", first)
    assert re.search(r"\bunchanged\b", second)
    assert list(tmp_path.iterdir()) == []


def test_the_cluster_demo_writes_a_file_changes_nothing_then_repairs_it(tmp_path):
    needs.control_plane()

    output = run_demo(tmp_path, sys.executable, "-m", "examples.demo_cluster")

    assert output.count("Welcome to demo-node. Keel manages this file.") == 2
    assert re.findall(r'"changed": (\w+)', output) == ["true", "false"]
    assert list(tmp_path.iterdir()) == []
