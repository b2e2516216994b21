"""What users and hosts wrote is shown, and never obeyed by a terminal."""

import pytest
import structlog
import yaml

from keel import logs
from tests.cli.running import keel, keel_here, keel_on_terminal, logging_restored, manifest, save

CLEAR, REVERSE = "\x1b[2J", "\u202e"


@pytest.mark.parametrize("through", ["terminal", "pipe"])
def test_an_escape_sequence_in_a_path_a_name_or_a_scripts_output_is_spelt_out(busybox_root, tmp_path, through):
    file = save(
        tmp_path,
        manifest("path", type="line", path=f"/no{CLEAR}", line="x"),
        manifest("name", spec={"dependsOn": [{"role": f"a{CLEAR}"}]}),
        manifest("output", type="script", check="false", apply=f"printf 'said{CLEAR}{REVERSE}\\nlast\\n'; exit 1"),
    )
    arguments = "apply", "-f", file, "--root", busybox_root
    shown = keel_on_terminal(*arguments) if through == "terminal" else (done := keel(*arguments)).stdout + done.stderr

    assert CLEAR not in shown
    assert REVERSE not in shown
    for spelt in (r"/no\x1b[2J", r"a\x1b[2J", r"said\x1b[2J\u202e"):
        assert spelt in shown


def test_a_usage_error_spells_it_out():
    assert r'"a\x1b[2J"' in keel_on_terminal(f"a{CLEAR}")


def test_the_log_spells_it_out(capsys):
    with logging_restored():
        logs.configure("text")
        structlog.get_logger().warning("run warned", detail=f"a{CLEAR}\r")
    assert r"detail=a\x1b[2J\r" in capsys.readouterr().err


@pytest.mark.parametrize("content", [f"a{REVERSE}b\n", "a\u200fb", f"{CLEAR}\r\n", "a\u2028b"], ids=ascii)
def test_rendered_yaml_reads_back_as_the_text_that_a_node_would_write(tmp_path, content):
    shown = keel_here("render", "-f", save(tmp_path, manifest(content=content))).stdout
    assert shown.isascii()
    assert yaml.safe_load(shown)["params"]["content"] == content
