"""--watch exits with 1 at a failure, and says so if a retry may still follow."""

import pytest


@pytest.mark.parametrize("form", ["one", "several", "node"])
def test_the_last_line_says_how_to_wait_for_a_retry(fleet, form):
    node = fleet.node("a")
    fleet.create()
    fleet.create("other")
    fleet.report(node, failed=True)
    chosen = {"one": ["motd"], "several": ["motd", "other"], "node": ["motd", "--node", node]}[form]

    def watch():
        done = fleet.keel("status", *chosen, "--watch", f"--config-namespace={fleet.namespace}")
        assert done.returncode == 1
        return done.stderr.splitlines()[-1]

    assert f"kubectl wait --for=condition=Ready nc/motd -n {fleet.namespace}" in watch()
    spent = {"message": "No retries are left; use keel run. The disk is full."}
    for final in ({"phase": "RolledBack"}, {"reason": "RollbackIncomplete"}, spent):
        fleet.report(node, failed=True, **final)
        assert "retry" not in watch()
