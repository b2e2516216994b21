"""spec.source with no agent: the API server, the webhook and the local commands."""

import base64
import os
import sys

import pytest
import yaml

from keel.api.effective.config import EffectiveConfig
from keel.api.v1 import nodeconfig, revision
from keel.api.v1.keelconfig import KeelConfigSpec
from keel.registry import catalog
from keel.webhook import review
from tests import samples
from tests.bed import commands
from tests.bed.controlplane import RequestError
from tests.bundles import support
from tests.cli import running
from tests.webhook import support as webhook

HEX = "a" * 64
OCI, URL = {"oci": f"example.com/roles@sha256:{HEX}"}, {"url": "https://example.com/b", "sha256": HEX}
NAMED = {"name": "a"}
GOOD = [
    *(OCI, URL, OCI | {"secretRef": NAMED}, {"configMapRef": NAMED, "sha256": HEX}, OCI | {"url": "", "sha256": ""}),
    *({"oci": f"{name}@sha256:{HEX}"} for name in ("localhost/a", "host:5000/a/b_c:v1", "[::1]:5000/a")),
]
BAD = [
    *({}, OCI | URL, OCI | {"sha256": HEX}, URL | {"secretRef": NAMED}, {"url": URL["url"]}, {"configMapRef": NAMED}),
    *({"oci": each} for each in ("example.com/roles:v1", f"oci://{OCI['oci']}", f"team/roles@sha256:{HEX}")),
    *({"oci": OCI["oci"] + tail} for tail in ("a", "\n")),
    *(URL | {"url": each} for each in ("file:///b", "https://a:b@example.com/b", "https://example.com/a b")),
    *(URL | {"sha256": each} for each in (HEX.upper(), HEX[1:], f"sha256:{HEX}")),
]


def test_the_api_server_and_the_model_refuse_the_same_sources(control_plane, namespace):
    url = f"/apis/keel.tlspu.io/v1/namespaces/{namespace}/nodeconfigs?dryRun=All"
    for source in GOOD:
        control_plane.request("POST", url, raw := samples.nodeconfig("a", namespace, source=source))
        assert nodeconfig.parse(raw).spec.source.digest == HEX
    for source in BAD:
        with pytest.raises(RequestError, match=r"spec\.source"):
            control_plane.request("POST", url, raw := samples.nodeconfig("a", namespace, source=source))
        with pytest.raises(nodeconfig.InvalidConfigError, match=r"spec\.source"):
            nodeconfig.parse(raw)


def test_neither_the_pull_secret_nor_a_redirect_is_in_the_revision():
    raw = samples.nodeconfig(source=OCI | {"secretRef": NAMED})
    site = KeelConfigSpec.model_validate({"imageRedirects": [{"oldPrefix": "example.com/", "newPrefix": "a.test/"}]})
    plain, redirected = nodeconfig.parse(raw).spec, EffectiveConfig.of("home", {"site": site}).parse(raw).spec
    assert revision.of("uid", plain, ()) == revision.of("uid", redirected, ())
    assert (redirected.inputs, redirected.sensitive) == ([], False)


@pytest.mark.parametrize(
    ("spec", "allowed"),
    [
        pytest.param({"type": "acme.node.role", "params": {"any": "x"}}, True, id="unknown-type"),
        pytest.param({"type": "file", "params": {"any": "x"}}, True, id="the-bundle-may-have-its-own"),
        pytest.param({"type": "mark", "params": {"any": "{{ if }}"}}, False, id="template"),
        pytest.param({"type": "mark", "services": ["kube*"]}, False, id="unit"),
    ],
)
def test_the_webhook_checks_all_but_the_type(spec, allowed):
    request = review.read(webhook.review(spec | {"source": OCI}))
    assert (not review.check(request, catalog.load()).problems) == allowed


def test_apply_does_not_load_the_registrys_client_until_it_is_needed():
    code = "import sys, keel.cli.commands.apply, keel.cli.applying, keel.agent.process; print('oras' in sys.modules)"
    assert commands.run(sys.executable, "-c", code).stdout == "False\n"


def test_a_file_stands_in_for_an_oci_source(tmp_path):
    file, other = support.bundle(tmp_path), support.bundle(tmp_path, "v2")
    spec = {"source": {"oci": f"registry.invalid/roles@sha256:{file.manifest_digest}"}}
    config = running.save(tmp_path, running.manifest(type="mark", spec=spec, mark_pth="/mark"))
    unchecked = running.keel_here("validate", "-f", config, "--bundle", other.path)
    assert (unchecked.returncode, "is not used" in unchecked.stderr, "not checked" in unchecked.stderr) == (
        0,
        True,
        True,
    )
    assert 'Did you mean "mark_path"' in running.keel_here("validate", "-f", config, "--bundle", file.path).stderr
    config = running.save(tmp_path, running.manifest(type="mark", spec=spec, mark_path="/mark"))
    rendered = running.keel_here("render", "-f", config, "--bundle", file.path)
    assert yaml.safe_load(rendered.stdout)["params"] == {"mark_path": "/mark"}


@pytest.mark.slow
def test_apply_uses_two_versions_and_keeps_them_for_an_outage(tmp_path, busybox_root):
    one, two = support.bundle(tmp_path), support.bundle(tmp_path, "v2")
    data = {"bundle.tar.gz": base64.b64encode(two.path.read_bytes()).decode()}
    config_map = yaml.safe_dump({"apiVersion": "v1", "kind": "ConfigMap", "metadata": NAMED, "binaryData": data})
    with support.web_server({"/b": one.path.read_bytes()}) as server:
        sources = {
            "one": {"source": {"url": f"{server.url}/b", "sha256": one.sha256}},
            "two": {"source": {"configMapRef": NAMED, "sha256": two.sha256}},
            "never": {"source": {"url": f"{server.url}/never", "sha256": HEX}, "when": "false"},
            "elsewhere": {"source": {"url": f"{server.url}/no", "sha256": HEX}, "nodeSelector": {"matchLabels": NAMED}},
        }
        configs = [
            running.manifest(name, type="mark", spec=spec, mark_path=f"/{name}") for name, spec in sources.items()
        ]
        apply = ("apply", "--root", busybox_root, "-f", running.save(tmp_path, config_map, *configs))
        assert running.keel(*apply, "--check").returncode == 3
        assert not (busybox_root / "var/lib/keel").exists()
        applied = running.keel(*apply)
    assert [(busybox_root / name).read_text() for name in ("one", "two")] == ["v1\n", "v2\n"], applied
    assert {path for path, _ in server.asked} == {"/b"}

    (busybox_root / "one").unlink()
    broken = running.manifest("two", type="mark", spec={"source": URL | {"url": f"{server.url}/b"}}, mark_path="/two")
    running.save(tmp_path, configs[0], broken)
    again = running.keel(*apply)
    assert (again.returncode, "Connection refused" in again.stdout) == (1, True)
    assert (busybox_root / "one").read_text() == "v1\n"
    assert set(os.listdir(busybox_root / "var/lib/keel/bundles")) == {one.sha256, two.sha256, "uses.json"}


def test_a_name_that_is_not_ascii_unpacks_in_any_locale(tmp_path, monkeypatch):
    (tmp_path / "b.tar.gz").write_bytes(support.tarball(("roles/a/files/é", {})))
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    code = "import sys, pathlib; from keel.bundles import archive; top = pathlib.Path(sys.argv[1]); "
    commands.run(sys.executable, "-c", code + "archive.unpack(open(top / 'b.tar.gz', 'rb'), top / 'out')", tmp_path)
    assert os.listdir(os.fsencode(tmp_path / "out/roles/a/files")) == ["é".encode()]
