import subprocess
import sys

import pytest

START = "import logging, structlog; from keel import logs; logs.configure('text', level='warning')"
OURS, THEIRS = "structlog.get_logger().warning('ours')", "logging.getLogger('library').warning('theirs')"


def run(*statements):
    script = "; ".join([START, *statements])
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)


@pytest.mark.parametrize(("statements", "events"), [((OURS, THEIRS), "ours theirs"), ((THEIRS, OURS), "theirs ours")])
def test_each_record_is_shown_once_whoever_logs_first(statements, events):
    done = run(*statements, "structlog.get_logger().info('below the level')")
    assert [line.split()[1:] for line in done.stderr.splitlines()] == [
        ["level=warning", f"event={event}"] for event in events.split()
    ]
    assert done.stdout == ""
