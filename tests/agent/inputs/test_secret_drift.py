"""A file that holds a Secret's value drifts like any other, and neither its repair nor an audit shows the value."""

import json
import uuid

import pytest

from tests.bed import fleets

pytestmark = pytest.mark.slow

PASSWORD, THEIRS = uuid.uuid4().hex, uuid.uuid4().hex
SPEC = {
    "valuesFrom": [{"name": "password", "secretKeyRef": {"name": "login", "key": "password"}}],
    "driftPolicy": "Immediate",
    "interval": "1h",
}


@pytest.fixture
def agent(control_plane, namespace, new_agent, monkeypatch):
    monkeypatch.delenv("KEEL_ALWAYS_RUN")
    made = new_agent()
    fleets.open_secrets(control_plane, namespace)
    secret = {"metadata": {"name": "login"}, "stringData": {"password": PASSWORD}}
    control_plane.request("POST", f"/api/v1/namespaces/{namespace}/secrets", secret)
    return made.start()


def everything_shown(agent):
    """Stop the agent, and return all that it has said or stored."""
    shown = [agent.probe("/metrics")[1]]
    agent.stop()
    shown += [json.dumps(agent.logged()), agent.plane.kubectl("-n", agent.namespace, "get", "nc,events", "-o", "json")]
    stored = [path.read_text() for path in (agent.root / "var/lib/keel").rglob("*") if path.is_file()]
    assert stored
    return "".join(shown + stored)


def test_drift_of_a_secrets_file_is_repaired_privately_under_the_same_revision(agent):
    path = agent.root / "login"
    agent.create_file("login", "{{ .Values.password }}", **SPEC)
    revision = agent.wait_for_entry("login", phase="Applied")["revision"]

    def replace():
        path.with_name("new").write_text(f"{PASSWORD} {THEIRS}")
        path.with_name("new").chmod(0o644)
        path.with_name("new").rename(path)

    for count, drift in enumerate([replace, path.unlink], start=2):
        drift()
        agent.wait_for_runs("login", count)
        assert (path.read_text(), path.stat().st_mode & 0o777) == (PASSWORD, 0o600)

    assert agent.causes("login") == ["FirstRun", "Drift", "Drift"]
    assert agent.entry("login")["revision"] == revision
    shown = everything_shown(agent)
    assert (PASSWORD in shown, THEIRS in shown) == (False, False)


def test_an_audit_of_a_secrets_file_follows_the_file_and_the_secret_and_shows_neither(agent):
    path = agent.root / "login"
    path.write_text(THEIRS)
    agent.create_file("login", "{{ .Values.password }}", enforcement="Audit", **SPEC)
    agent.wait_for_entry("login", phase="Drifted", lastResult="success", changed=False)
    assert path.read_text() == THEIRS

    path.write_text(PASSWORD)
    agent.wait_for_entry("login", phase="Applied", changed=False)

    rotated = uuid.uuid4().hex
    secret = f"/api/v1/namespaces/{agent.namespace}/secrets/login"
    agent.plane.request("PATCH", secret, {"stringData": {"password": rotated}})
    agent.wait_for_entry("login", phase="Drifted", changed=False)

    shown = everything_shown(agent)
    assert path.read_text() == PASSWORD
    assert [each in shown for each in (PASSWORD, THEIRS, rotated)] == [False] * 3
