import base64
import contextlib
import json
import subprocess
import sys
import uuid
from pathlib import Path

from tests import samples

WORD = uuid.uuid4().hex  # No other process on this machine can have it by chance.
MARKER = WORD + "-{{ kept }}"
PASSWORD = {"name": "password", "secretKeyRef": {"name": "login", "key": "password"}}


def _secret(namespace, **data):
    encoded = {key: base64.b64encode(value).decode() for key, value in data.items()}
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "login", "namespace": namespace},
        "data": encoded,
    }


def _open_secrets(plane, namespace):
    plane.kubectl("-n", namespace, "create", "role", "secrets", "--verb=list,watch", "--resource=secrets")
    plane.kubectl("-n", namespace, "create", "rolebinding", "secrets", "--role=secrets", "--user=shipped-agent")


def test_a_missing_right_object_or_key_is_named_and_a_rotated_secret_is_a_new_revision(control_plane, namespace, agent):
    site = {"name": "site", "configMapKeyRef": {"name": "site", "key": "name"}}
    control_plane.request(
        "POST", f"/api/v1/namespaces/{namespace}/configmaps", {"metadata": {"name": "site"}, "data": {"name": "lab"}}
    )
    content = "{{ .Values.site }} {{ b64enc .Values.password }}"
    agent.create_file("login", content=content, valuesFrom=[site, PASSWORD], interval="1h")
    assert "RoleBinding" in agent.wait_for_entry("login", reason="SecretForbidden")["message"]
    _open_secrets(control_plane, namespace)
    assert f"Secret {namespace}/login" in agent.wait_for_entry("login", reason="SourceNotFound")["message"]
    control_plane.apply(_secret(namespace, pasword=b""))
    assert '"password"' in agent.wait_for_entry("login", reason="KeyNotFound")["message"]

    control_plane.apply(_secret(namespace, password=b"\xff\x00"))
    first = agent.wait_for_entry("login", lastResult="success")
    assert ((agent.root / "login").read_text(), (agent.root / "login").stat().st_mode & 0o777) == ("lab /wA=", 0o600)

    control_plane.apply(_secret(namespace, password=b"new"))
    agent.wait(lambda: agent.entry("login")["revision"] != first["revision"], "the rotation")
    assert ((agent.root / "login").read_text(), agent.entry("login")["observedGeneration"]) == ("lab bmV3", 1)


def test_a_secret_shows_nowhere_but_in_its_file(control_plane, namespace, new_agent, busybox_root):
    agent = new_agent(root=busybox_root)
    script = 'read -r word; touch /started; until [ -e /open ]; do sleep 0.05; done; echo "$word" >&2; exit 1'
    task = {
        "name": "Use {{ word }}",
        "ansible.builtin.command": {"argv": ["/bin/sh", "-c", script], "stdin": "{{ word }}"},
    }
    samples.write_role(agent.roles, "leaky", task)
    _open_secrets(control_plane, namespace)
    control_plane.apply(_secret(namespace, password=MARKER.encode()))
    value, spec = "{{ .Values.password }}", {"valuesFrom": [PASSWORD]}
    agent.start().create("z-leaky", type="leaky", params={"word": value}, **spec)
    agent.wait((agent.root / "started").exists, "the run to start")
    seen = []
    for path in [*Path("/proc").glob("[0-9]*/cmdline"), *Path("/proc").glob("[0-9]*/environ")]:
        with contextlib.suppress(OSError):
            seen.append(path.read_bytes().decode(errors="replace"))
    (agent.root / "open").touch()
    agent.wait_for_entry("z-leaky", reason="RoleFailed")
    agent.create_file("file", content=value, **spec)
    agent.create("bad-mode", params={"path": "/a", "content": "", "mode": value}, **spec)
    agent.create("bad-path", params={"path": f"/{value}", "content": ""}, **spec)
    agent.create_file("bad-unit", services=[value], **spec)

    results = {name: agent.wait_for_entry(name)["lastResult"] for name in ("file", "bad-mode", "bad-path", "bad-unit")}

    assert list(results.values()) == ["success", "error", "error", "error"]
    seen += [agent.probe("/metrics")[1], control_plane.kubectl("-n", namespace, "get", "nc,events", "-o", "json")]
    agent.stop()
    assert WORD not in "".join([*seen, json.dumps(agent.logged())])
    files = (path for path in agent.root.rglob("*") if path.is_file() and not path.is_symlink())
    assert [path for path in files if WORD.encode() in path.read_bytes()] == [agent.root / "file"]
    assert (agent.root / "file").read_text() == MARKER


def test_no_diff_or_rendering_shows_a_secret_not_even_another_configs_diff_of_its_path(busybox_root):
    def keel(*arguments, objects):
        argv = [sys.executable, "-m", "keel", *arguments, "-f-", f"--root={busybox_root}"]
        done = subprocess.run(
            argv, input="\n---\n".join(map(json.dumps, objects)), capture_output=True, text=True, check=False
        )
        assert done.returncode in (0, 1, 3), done.stderr
        return done.stdout + done.stderr

    sensitive = samples.nodeconfig(
        params={"path": "/login", "content": "{{ .Values.password }}"}, valuesFrom=[PASSWORD]
    )
    objects = [sensitive, _secret("default") | {"stringData": {"password": MARKER}}]
    other = samples.nodeconfig("other", params={"path": "/./login", "content": "plain"})

    shown = [keel("render", objects=objects), keel("apply", "--diff", objects=objects)]
    shown.append(keel("apply", "--check", "--diff", objects=[other]))
    edit = {"path": "/login", "line": "more", "validate": "/bin/sh -c 'cat $0 >&2; exit 1' %s"}
    shown.append(keel("apply", objects=[samples.nodeconfig("editor", type="line", params=edit)]))

    assert (busybox_root / "login").read_text() == MARKER
    assert [("hidden" in each, WORD in each) for each in shown] == [(True, False)] * 4
