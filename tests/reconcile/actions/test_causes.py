"""The cause of a failure, from the journal of a real systemd."""

import json

import pytest

from keel.host import unit_logs
from tests import samples
from tests.reconcile.actions.test_restarts import Scene

SECRET = {"valuesFrom": [{"name": "word", "secretKeyRef": {"name": "login", "key": "word"}}]}


@pytest.fixture
def scene(systemd_host, tmp_path):
    return Scene(systemd_host, tmp_path)


def fussy(scene, name, extra="", start=True):
    """Add a unit that quotes its file and dies, unless the file says good."""
    script = f"""trap 'echo shutting down; exit 0' TERM
        echo starting
        grep -q good {scene.path} ||
          {{ printf '\\033[31mcannot parse\\033[0m \\377\\033[2J %s\\n' "$(cat {scene.path})"; exit 3; }}
        sleep infinity & wait"""
    scene.host.run("sh", "-c", f'echo good >{scene.path}; printf %s "$1" >{scene.path}.sh', "sh", script)
    return scene.unit(name, extra, command=f"/bin/sh {scene.path}.sh", start=start)


def secret():
    metadata = {"name": "login", "namespace": "default"}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"word": "hunter2-hunter2"}}


@pytest.mark.slow
@pytest.mark.parametrize("extra", ["", "Restart=always\nRestartSec=0.7"], ids=["dies", "keeps-crashing"])
def test_the_last_words_of_a_restart_survive_the_rollback(scene, extra):
    unit = fussy(scene, "app", extra)

    [outcome] = scene.apply(scene.config(unit, content="typo", onFailureStrategy="rollback"))

    assert outcome["message"].startswith(f"Rolled back. {unit}.service ")
    assert outcome["message"].endswith('(exit-code, exit status 3). It logged: "cannot parse \ufffd\\x1b[2J typo".')
    record = scene.host.run("sh", "-c", f"cat $(grep -rl {scene.prefix} /var/lib/keel/journal)").stdout
    assert json.loads(record)["rolledBack"]["detail"].splitlines()[1:-1] == ["starting"]


@pytest.mark.slow
def test_a_service_step_and_a_health_check_give_the_cause_too(scene):
    unit = fussy(scene, "app", start=False)
    write = {"name": "config", "type": "file", "params": {"path": scene.path, "content": "typo"}}
    start = {"name": "running", "type": "service", "params": {"unit": unit}}

    def apply(*steps, **spec):
        config = samples.nodeconfig(scene.prefix)
        return scene.apply(config | {"spec": {"steps": steps, **spec}})[0]["message"]

    message = apply(write, start, onFailureStrategy="rollback")
    assert message.startswith(f"Rolled back. Step running: {unit}")
    assert 'failed (exit-code, exit status 3). It logged: "cannot parse' in message

    check = {"command": f"systemctl kill -s KILL {unit}; sleep 0.5; exit 7", "timeout": "1ms"}
    message = apply(start, healthCheck=check)
    assert message.endswith(f'it exited with 7. {unit} is not running (signal, signal 9). It logged: "starting".')


@pytest.mark.slow
def test_a_reload_and_a_systemd_unit_give_the_cause_too(scene):
    unit = fussy(scene, "app", "ExecReload=/bin/sh -c 'echo bad line 7; sleep 0.2; exit 6'")
    message = scene.expect(scene.config(unit, serviceAction="Reload"), "error", True)
    assert message.endswith('exit status 6). It logged: "bad line 7".')

    content = "[Service]\nExecStart=/bin/sh -c 'echo no such port; sleep 0.2; exit 8'\n"
    config = scene.of_type("systemd_unit", unit=f"{scene.prefix}-new.service", content=content, active="true")
    [outcome] = scene.apply(config)
    assert outcome["message"].endswith('(exit-code, exit status 8). It logged: "no such port".')


@pytest.mark.slow
def test_a_sensitive_config_gives_exit_codes_alone_and_its_secret_is_hidden_from_others(scene):
    unit = fussy(scene, "app")
    samples.write_role(scene.roles, "loud", {"ansible.builtin.shell": "echo {{ word }}; exit 5"})
    params = {"check": "false", "apply": "echo {{ .Values.word }}; exit 4"}
    results = scene.apply(
        secret(),
        scene.config(unit, content="{{ .Values.word }}", **SECRET),
        samples.nodeconfig(f"{scene.prefix}-script", type="script", params=params, **SECRET),
        samples.nodeconfig(f"{scene.prefix}-task", type="loud", params={"word": "{{ .Values.word }}"}, **SECRET),
    )
    said = json.dumps(results)
    assert not any(word in said for word in ("hunter2", "cannot parse"))
    for ending in ("(exit-code, exit status 3). Its log is hidden", ": apply exited with 4. ", ": exit status 5. "):
        assert ending in said

    [other] = scene.apply(scene.config(unit, name="other", path=f"{scene.path}.other"))
    assert other["message"].endswith('[hidden]".')


@pytest.mark.slow
def test_a_host_without_journalctl_still_gives_the_exit_status(scene):
    unit = fussy(scene, "app")
    scene.host.run("mv", "/usr/bin/journalctl", "/usr/bin/journalctl.away")
    try:
        message = scene.expect(scene.config(unit, content="typo"), "error", True)
    finally:
        scene.host.run("mv", "/usr/bin/journalctl.away", "/usr/bin/journalctl")
    assert message.endswith(f"(exit-code, exit status 3). See `journalctl -u {unit}.service` on the node.")


@pytest.mark.slow
def test_a_huge_journal_gives_its_last_line(scene):
    flood = "/bin/sh -c 'for i in $(seq 300); do seq -s, 5000; done; echo the end; exit 1'"
    unit = scene.unit("app", "Type=oneshot", command=flood, start=False)
    assert scene.expect(scene.config(unit), "error", True).endswith('exit status 1). It logged: "the end".')


def line(message, invocation="now", at=9, **fields):
    entry = {"MESSAGE": message, "_SYSTEMD_INVOCATION_ID": invocation, "__MONOTONIC_TIMESTAMP": f"{at}000000"}
    return json.dumps(entry | fields)


@pytest.mark.parametrize(
    ("printed", "lines"),
    [
        pytest.param([], (), id="empty"),
        pytest.param([line("bye", "before"), line("Failed", _PID="1")], (), id="silent-in-this-invocation"),
        pytest.param([line("old news", at=1), line("new")], ("new",), id="before-the-change"),
        pytest.param(['rt": "x"}', "7", line("first"), line("last", None)], ("first", "last"), id="cut-and-untagged"),
        pytest.param([line([104, 0, 255]), line(["a", "b"]), line(None)], ("h\0\ufffd", "b"), id="not-plain-text"),
    ],
)
def test_only_the_units_own_lines_of_this_invocation_count(printed, lines):
    assert unit_logs.parse({"InvocationID": "now"}, "\n".join(printed), since=5).lines == lines
