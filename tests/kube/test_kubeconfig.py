"""Keel and the real kubectl read the same kubeconfig, and call the same server."""

import base64
import contextlib
import json
import os
import shutil
import subprocess
import sys
import time
import types
from pathlib import Path

import pytest
import urllib3
import yaml

from keel.kube import client as kube
from keel.kube import credentials, kubeconfig, proxies
from keel.kube.resources import Resource
from tests.bed import commands, needs, ports, wait
from tests.kube import servers, support
from tests.kube.test_client import fails

VERSION = "client.authentication.k8s.io/v1"


@pytest.fixture(autouse=True)
def _no_proxy_of_this_machine(monkeypatch, _no_other_cluster):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    directory = tmp_path_factory.mktemp("pki")
    root = servers.issue(directory, "root", servers.AUTHORITY, "keyUsage=keyCertSign")
    serving = servers.issue(directory, "server", servers.SERVER, by=root)
    with servers.mirror(serving, root.certificate) as secure, servers.mirror() as plain:
        alice = servers.issue(directory, "alice", "extendedKeyUsage=clientAuth", by=root)
        yield types.SimpleNamespace(root=root, alice=alice, url=secure.url, plain=plain.url)


@pytest.fixture
def config(api, tmp_path):
    def write(user=None, server=api.url, **fields):
        cluster = {"certificate_authority": str(api.root.certificate)} | fields
        cluster = {name.replace("_", "-"): value for name, value in cluster.items()}
        return support.kubeconfig(tmp_path / "config", server, {"token": "t"} if user is None else user, **cluster)

    return write


def kubectl(path, *args, **options):
    chosen = [f"--kubeconfig={path}"] if path else []
    return commands.run(needs.tool("kubectl"), *chosen, *(args or ("get", "--raw=/version")), **options)


def seen_by_both(path):
    """Return what the server saw, which must be the same from kubectl and from Keel."""
    seen = json.loads(kubectl(path).stdout)
    assert kube.connect(path).version() == seen
    return seen


def refused_by_both(path, reason, pattern):
    assert kubectl(path, check=False).returncode
    assert "hunter2" not in fails(reason, pattern, lambda: kube.connect(path).version()).message


def encoded(data):
    return base64.b64encode(data).decode()


def plugin(script, **fields):
    return {
        "exec": {"apiVersion": VERSION, "command": "sh", "args": ["-c", script], "interactiveMode": "Never"} | fields
    }


def answer(**status):
    return json.dumps({"apiVersion": VERSION, "kind": "ExecCredential", "status": status})


def id_token(expires_in):
    claims = base64.urlsafe_b64encode(json.dumps({"exp": int(time.time()) + expires_in}).encode()).decode()
    return f"e30.{claims.rstrip('=')}.hunter2"


@pytest.mark.parametrize("trusted", ["intermediate", "leaf"])
def test_the_ca_file_need_not_hold_a_root(api, config, tmp_path, trusted):
    intermediate = servers.issue(tmp_path, "intermediate", servers.AUTHORITY, by=api.root)
    with servers.mirror(servers.issue(tmp_path, "leaf", servers.SERVER, by=intermediate)) as server:
        assert seen_by_both(config(server=server.url, certificate_authority=f"{trusted}.crt"))


def test_certificates_need_no_key_identifiers(config, tmp_path, monkeypatch):
    root = servers.issue(tmp_path, "old", "basicConstraints=CA:TRUE", *servers.NO_KEY_IDENTIFIERS)
    with servers.mirror(
        servers.issue(tmp_path, "leaf", servers.SERVER, *servers.NO_KEY_IDENTIFIERS, by=root)
    ) as server:
        assert seen_by_both(config(server=server.url, certificate_authority="old.crt"))
        (tmp_path / "token").write_text("pod")
        monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(server.server_port))
        monkeypatch.setattr("keel.kube.service_account.AUTHORITY", root.certificate)
        monkeypatch.setattr("keel.kube.service_account.TOKEN", tmp_path / "token")
        assert kube.connect().version()["authorization"] == "Bearer pod"


def test_another_authority_or_another_name_is_refused(api, config, tmp_path):
    servers.issue(tmp_path, "sibling", servers.AUTHORITY, by=api.root)
    refused_by_both(config(certificate_authority="sibling.crt"), "TLSFailed", "verify failed")
    refused_by_both(config(tls_server_name="other.invalid"), "TLSFailed", "mismatch")
    assert seen_by_both(config(tls_server_name=servers.NAME))


@pytest.mark.filterwarnings("error::urllib3.exceptions.InsecureRequestWarning")
def test_skipping_verification_gives_no_warning_on_each_request(config):
    assert seen_by_both(config(certificate_authority="", insecure_skip_tls_verify=True))


def test_a_ca_file_may_have_comments_and_windows_line_ends(api, config, tmp_path):
    text = f"# Émetteur\n{api.root.certificate.read_text().strip()}".replace("\n", "\r\n")
    (tmp_path / "saved.crt").write_bytes(text.encode("utf-8-sig"))
    assert seen_by_both(config(certificate_authority="saved.crt"))


def test_a_ca_that_is_rotated_on_disk_is_trusted_at_once(api, config, tmp_path):
    shutil.copy(servers.issue(tmp_path, "before", servers.AUTHORITY).certificate, tmp_path / "ca.crt")
    client = kube.connect(config(certificate_authority="ca.crt"))
    shutil.copy(api.root.certificate, tmp_path / "ca.crt")
    assert client.version()


def test_impersonation_reaches_the_api_server_whole(control_plane, tmp_path):
    content = json.loads(control_plane.kubeconfig.read_text())
    extra = {"example.com/team a": ["x", "y"]}
    content["users"][0]["user"] |= {"as": "Žofie", "as-uid": "7", "as-groups": ["a", "b, c"], "as-user-extra": extra}
    (tmp_path / "config").write_text(json.dumps(content))

    reviews = Resource("authentication.k8s.io", "v1", "selfsubjectreviews", "SelfSubjectReview")
    who = kube.connect(tmp_path / "config").create(reviews, {})["status"]

    assert who == json.loads(kubectl(tmp_path / "config", "auth", "whoami", "--output=json").stdout)["status"]
    groups = ["a", "b, c", "system:authenticated"]
    assert who["userInfo"] == {"username": "Žofie", "uid": "7", "groups": groups, "extra": extra}


@pytest.mark.parametrize(
    ("user", "authorization"),
    [
        pytest.param({"token": "inline", "tokenFile": "token"}, "Bearer filed", id="file-beats-token"),
        pytest.param({"token": "inline", "tokenFile": "absent"}, "Bearer inline", id="token-stands-in-for-file"),
        pytest.param({"token": "", "tokenFile": "token", "exec": None}, "Bearer filed", id="empty-fields"),
        pytest.param({"username": "u", "password": "pä"}, f"Basic {encoded('u:pä'.encode())}", id="password"),
        pytest.param({"token": "inline", **plugin("false")}, "Bearer inline", id="token-beats-plugin"),
    ],
)
def test_credentials_are_chosen_as_kubectl_chooses(config, tmp_path, user, authorization):
    (tmp_path / "token").write_text("filed\r\n")
    assert seen_by_both(config(user))["authorization"] == authorization


def test_a_token_file_is_read_again(config, tmp_path):
    (tmp_path / "token").write_text("first")
    client = kube.connect(config({"tokenFile": "token"}))
    (tmp_path / "token").write_text("second")
    assert client.version()["authorization"] == "Bearer second"


def test_a_client_certificate_beats_a_plugin_and_its_key_stays_in_no_file(api, config, tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "tmp"))
    pair = {"client-certificate": str(api.alice.certificate), "client-key-data": encoded(api.alice.key.read_bytes())}
    assert seen_by_both(config(pair | plugin("false")))["certificate"] == "alice"
    assert list((tmp_path / "tmp").iterdir()) == []


def test_no_token_is_sent_in_the_clear(api, config):
    assert seen_by_both(config(server=api.plain))["authorization"] is None


def test_compression_can_be_disabled(config):
    assert [seen_by_both(config(disable_compression=off))["gzip"] for off in (False, True)] == [True, False]


def test_an_oidc_token_is_used_until_it_expires(config):
    def user(token):
        settings = {"idp-issuer-url": "https://127.0.0.1:1", "client-id": "keel", "id-token": token}
        return {"auth-provider": {"name": "oidc", "config": settings}}

    fresh = id_token(120)
    assert seen_by_both(config(user(fresh)))["authorization"] == f"Bearer {fresh}"
    refused_by_both(config(user(id_token(-1))), "BadKubeconfig", "id-token.*expired")


@pytest.mark.parametrize(
    ("user", "cluster", "words"),
    [
        ({"token": "hunter2", "as-groups": ["a"]}, {}, "needs as"),
        ({"token": "hunter2", "as": "a\nb"}, {}, "bad as "),
        ({"token": "hunter2", "as": "a", "as-groups": "b"}, {}, "bad as-groups"),
        ({"token": "hunter2", "username": "u"}, {}, "both token and username"),
        ({"client-certificate-data": "YQ=="}, {}, "needs a client-key"),
        ({"client-certificate-data": "YQ==", "client-key-data": "hunter2"}, {}, "bad client-key-data"),
        ({"client-certificate-data": "YQ==", "client-key-data": "YQ=="}, {}, "certificate and key are not"),
        ({"tokenFile": "absent"}, {}, "No such file.*absent"),
        ({"auth-provider": {"name": "azure"}}, {}, "no auth-provider azure"),
        ({"auth-provider": {"name": "gcp"}}, {}, "no auth-provider gcp"),
        (None, {"insecure_skip_tls_verify": True}, "both certificate-authority and insecure-skip-tls-verify"),
        (None, {"certificate_authority_data": "YQ=="}, "both certificate-authority and certificate-authority-data"),
        (None, {"certificate_authority": "config"}, "not a list of PEM certificates"),
        (plugin("", command="absent-plugin", installHint="Get it from IT"), {}, "absent-plugin cannot.*from IT"),
        (plugin("", interactiveMode="Always"), {}, "interactiveMode: Always.*not a terminal"),
        (plugin("read code", interactiveMode="IfAvailable"), {}, "plugin failed with exit code 1"),
        (plugin("echo hunter2"), {}, "not an ExecCredential"),
        (plugin(f"echo '{answer()}'"), {}, "must give a token"),
        (plugin(f"echo '{answer(token='hunter2')}'", apiVersion=f"{VERSION}beta1"), {}, "exec.apiVersion"),
    ],
)
def test_what_kubectl_refuses_is_refused_by_name(config, user, cluster, words):
    refused_by_both(config(user, **cluster), "BadKubeconfig", words)


def test_the_first_file_to_set_a_thing_wins(config, tmp_path, monkeypatch):
    content = json.loads(config().read_text())
    content["users"].append({"name": "staging", "user": {"token": "staging"}})
    staging = {"name": "staging", "context": {"cluster": "test", "user": "staging", "namespace": "team"}}
    files = {
        "empty": "",
        "blank": "current-context: ''",
        "first": json.dumps({"current-context": "staging", "contexts": [staging]}),
        "last": json.dumps(content),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(str(tmp_path / name) for name in files))
    assert seen_by_both(None)["authorization"] == "Bearer staging"
    assert credentials.default_namespace(credentials.find(None, None)) == "team"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_kubeconfig_may_be_saved_on_windows(config, encoding):
    path = config()
    path.write_bytes(yaml.safe_dump(json.loads(path.read_text())).replace("\n", "\r\n").encode(encoding))
    assert seen_by_both(path)


def test_a_plugin_is_told_and_run_as_by_kubectl_and_may_give_a_token_and_a_certificate(api, config, tmp_path):
    pair = {"clientCertificateData": api.alice.certificate.read_text(), "clientKeyData": api.alice.key.read_text()}
    (tmp_path / "answer").write_text(answer(token="both", **pair))
    script = tmp_path / "login"
    script.write_text('#!/bin/sh\nprintf "[\\"%s\\", %s]\\n" "$PWD" "$KUBERNETES_EXEC_INFO" >>$AT/told; cat $AT/answer')
    script.chmod(0o755)
    user = plugin("", command="./login", provideClusterInfo=True, env=[{"name": "AT", "value": str(tmp_path)}])
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}

    seen = seen_by_both(config(user, extensions=[extension], tls_server_name=servers.NAME))

    assert (seen["certificate"], seen["authorization"]) == ("alice", "Bearer both")
    by_kubectl, by_keel = yaml.safe_load_all((tmp_path / "told").read_text().replace("]\n[", "]\n---\n["))
    assert by_keel == by_kubectl


@pytest.mark.parametrize(("seconds", "runs"), [(60, 1), (-1, 3)])
def test_a_plugin_runs_again_only_when_its_credentials_expire(api, config, tmp_path, seconds, runs):
    pair = {"clientCertificateData": api.alice.certificate.read_text(), "clientKeyData": api.alice.key.read_text()}
    expiry = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + seconds))
    (tmp_path / "answer").write_text(answer(expirationTimestamp=expiry, **pair))
    client = kube.connect(config(plugin(f"echo >>{tmp_path}/runs; cat {tmp_path}/answer")))
    assert [client.version()["certificate"] for _ in range(2)] == ["alice", "alice"]
    assert (tmp_path / "runs").read_text() == "\n" * runs


def test_a_plugin_that_hangs_is_ended_with_its_children_and_quoted(config, tmp_path):
    path = config(plugin(f"echo Open the browser >&2; sleep 600 & echo $! >{tmp_path}/child; wait"))
    fails("BadKubeconfig", r"plugin gave no answer in 1 s \(Open the browser\)", kube.connect, path, timeout=1)
    command_line = Path(f"/proc/{int((tmp_path / 'child').read_text())}/cmdline")

    def ended():
        with contextlib.suppress(OSError):
            return not command_line.read_bytes()
        return True

    wait.until(ended, "the plugin's child to end")


@pytest.mark.parametrize("may_prompt", [True, False])
def test_a_plugin_prompts_at_a_terminal_even_if_the_output_is_piped(config, may_prompt):
    script = f"echo Code: >&2; read code && echo '{answer(token='CODE')}' | sed s/CODE/$code/"
    path = config(plugin(script, interactiveMode="IfAvailable"))
    source = f"credentials.CredentialSource({str(path)!r}, None, {may_prompt})"
    program = f"from keel.kube import client, credentials; print(client.Client({source}, 30).version())"
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"1234\n")
    done = subprocess.run([sys.executable, "-c", program], stdin=terminal, capture_output=True, text=True, check=False)
    os.close(keyboard)
    os.close(terminal)
    assert ("Bearer 1234" in done.stdout, done.stderr == "Code:\n") == (may_prompt, may_prompt), done


@pytest.mark.parametrize("scheme", ["https", "http"])
def test_proxy_url_is_used_with_its_login_whatever_no_proxy_says(api, config, monkeypatch, scheme):
    monkeypatch.setenv("NO_PROXY", "*")
    user, server = {"token": "t", "as": "u", "as-groups": ["a", "b"]}, api.url if scheme == "https" else api.plain
    with servers.http_proxy("me:hunter2@/") as relay:
        path = config(user, server, proxy_url=relay.url.replace("//", "//me:hunter2%40%2F@"))
        assert seen_by_both(path)["groups"] == ["a", "b"]
        relay.targets.clear()
        kube.connect(path).version()
        assert relay.targets
        refused_by_both(config(user, server, proxy_url=relay.url.replace("//", "//me:hunter2@")), "BadProxy", "login")


def test_the_environment_s_proxy_needs_no_scheme_and_is_not_for_loopback(api, config, monkeypatch):
    with servers.http_proxy("me:hunter2") as relay:
        monkeypatch.setenv("HTTPS_PROXY", relay.url.replace("http://", "me:hunter2@"))
        assert seen_by_both(config())
        assert relay.targets == []
        assert seen_by_both(config(server=api.url.replace("127.0.0.1", servers.NAME)))
        assert {each.partition(":")[0] for each in relay.targets} == {servers.NAME}


def test_a_proxy_that_is_down_is_named_without_its_password(config):
    with ports.reserve() as unused:
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        refused_by_both(config(proxy_url=f"http://me:hunter2@{address}"), "ServerUnreachable", f"proxy {address} ")


@pytest.mark.parametrize("address", ["ftp://me:hunter2@127.0.0.1:1", "http://me:hunter2/x@127.0.0.1:1", "127.0.0.1:1"])
def test_a_proxy_address_that_cannot_work_is_refused_and_not_quoted(config, address):
    refused_by_both(config(proxy_url=address), "BadProxy", "proxy-url is not")


def test_a_socks_proxy_names_the_library_that_it_needs(config, monkeypatch):
    monkeypatch.setitem(sys.modules, "socks", None)
    fails("BadProxy", "socks5.*pip install PySocks", kube.connect, config(proxy_url="socks5://127.0.0.1:1"))


@pytest.mark.parametrize(
    ("server", "variables", "chosen"),
    [
        ("https://localhost:6443", {}, None),
        ("https://[::1]:6443", {}, None),
        ("https://a.invalid", {"HTTPS_PROXY": "upper"}, "upper"),
        ("http://a.invalid", {"ALL_PROXY": "all"}, None),
        ("https://a.b.invalid", {"no_proxy": "x, *.b.invalid"}, None),
        ("https://a.invalid", {"no_proxy": "a.invalid:443"}, None),
        ("https://a.invalid", {"no_proxy": "a.invalid:6443"}, "lower"),
        ("https://192.0.2.1", {"NO_PROXY": "192.0.2.0/24"}, None),
    ],
)
def test_the_variables_choose_the_proxy(monkeypatch, server, variables, chosen):
    for name, value in ({"https_proxy": "lower"} | variables).items():
        monkeypatch.setenv(name, value)
    proxy = proxies.choose(urllib3.util.parse_url(server), None)
    assert (proxy and proxy.host) == chosen


@pytest.mark.parametrize("password", ["2020-01-01", "12:30", "1:2.5", "="])
def test_a_plain_scalar_that_only_python_gives_a_type_is_text(config, password):
    path = config({"username": "u", "password": "PASSWORD"})
    path.write_text(yaml.safe_dump(json.loads(path.read_text())).replace("PASSWORD", password))
    assert seen_by_both(path)["authorization"] == f"Basic {encoded(f'u:{password}'.encode())}"


def test_only_the_first_document_counts(config):
    path = config()
    path.write_text(f"{path.read_text()}\n---\n")
    assert seen_by_both(path)["authorization"] == "Bearer t"


def test_a_damaged_certificate_in_the_ca_file_does_not_spoil_the_others(api, config):
    damaged = b"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
    authority = encoded(damaged + api.root.certificate.read_bytes())
    assert seen_by_both(config(certificate_authority=None, certificate_authority_data=authority))


def test_a_plugin_may_leave_a_program_running_that_holds_its_standard_error(config, tmp_path):
    helper = f"(until test -e {tmp_path}/go; do sleep .1; done) >/dev/null &"
    try:
        path = config(plugin(f"{helper} echo '{answer(token='x')}'"))
        assert kube.connect(path, timeout=10).version()["authorization"] == "Bearer x"
    finally:
        (tmp_path / "go").touch()


@pytest.mark.parametrize("name", ["y", "n", "1e3", "08", "0o17"])
def test_a_name_without_quotes_is_read_as_it_is_written(tmp_path, name):
    path = tmp_path / "config"
    path.write_text(
        f"current-context: {name}\n"
        f"contexts: [{{name: {name}, context: {{cluster: {name}, user: {name}, namespace: {name}}}}}]\n"
        f"clusters: [{{name: {name}, cluster: {{server: 'https://127.0.0.1', insecure-skip-tls-verify: yes}}}}]\n"
        f"users: [{{name: {name}, user: {{token: {name}, exec: null}}}}]\n"
    )
    for chosen in (None, name):
        context = kubeconfig.load(str(path), chosen)
        assert (context.name, context.namespace, context.user.token) == (name, name, name)
        assert context.cluster.insecure_skip_tls_verify
