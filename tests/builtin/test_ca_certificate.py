import functools
import json

import pytest

from keel.builtin import ca_certificate
from keel.builtin.shared import trust_stores
from keel.errors import KeelError
from tests.bed import host, needs, pki, supply, tools
from tests.builtin import inside, supplied
from tests.cli import running

CHANGED, UNCHANGED = (None, True), (None, False)


@pytest.fixture
def authorities(tmp_path):
    return pki.Authority(tmp_path), pki.Authority(tmp_path)


def _pem(*authorities):
    return "# A comment\n".join(each.certificate.read_text() for each in authorities)


def _with_one_public_authority(root):
    """Each would cost every refresh some time. One stays, since with none Debian keeps its old bundle."""
    listed = root / "etc/ca-certificates.conf"
    listed.write_text(listed.read_text().splitlines(keepends=True)[-1])
    for file in (root / "etc/ssl/certs").iterdir():
        file.unlink()


@pytest.fixture
def node(debian_root):
    with needs.skip_if_missing():
        base = supply.root()
    with (
        host.running(base, prepare=_with_one_public_authority) as booted,
        inside.calling(booted.pod(*supplied.command("/host"))) as call,
    ):
        booted.ensure = functools.partial(call, "ca_certificate", name="corp")
        yield booted


def test_a_tls_client_trusts_just_what_the_config_holds_even_after_a_failed_refresh(node, authorities):
    first, second = authorities
    with supply.serving({}, node, first) as one, supply.serving({}, node, second) as two:

        def trusted():
            return supply.trusts(node, one), supply.trusts(node, two)

        checked = node.ensure(content=_pem(first, second), dry=True)
        assert (checked.outcome, trusted()) == (CHANGED, (False, False))
        assert "+-----BEGIN CERTIFICATE-----" in checked.diff
        assert (node.ensure(content=_pem(first, second)).outcome, trusted()) == (CHANGED, (True, True))
        assert node.ensure(content=_pem(first, second).replace("\n", "\r\n")).outcome == UNCHANGED

        broken = node.root / "usr/local/sbin/update-ca-certificates"
        broken.write_text("#!/bin/sh\nexit 3\n")
        broken.chmod(0o755)
        assert node.ensure(content=_pem(first)).outcome == ("TrustRefreshFailed", True)
        broken.unlink()
        assert (node.ensure(content=_pem(first)).outcome, trusted()) == (CHANGED, (True, False))

        assert (node.ensure(content=_pem(second)).outcome, trusted()) == (CHANGED, (False, True))
        (node.root / "etc/ssl/certs/ca-certificates.crt").write_text("")
        assert node.ensure(content=_pem(second)).outcome == CHANGED

        assert node.ensure(content=_pem(second), name="other").outcome == CHANGED
        assert "stays trusted" in node.ensure(content=_pem(second), name="other", state="absent").warnings[0]
        assert (node.ensure(content=_pem(second), state="absent").outcome, trusted()) == (CHANGED, (False, False))
        assert node.ensure(content=_pem(second), state="absent").outcome == UNCHANGED
        assert not list((node.root / "etc/ssl/certs").glob("keel-*"))


@pytest.mark.parametrize(
    ("release", "anchor", "program", "arguments", "bundle"),
    [
        ("ID=alpine", "usr/local/share/ca-certificates/keel-a.crt", "update-ca-certificates", "", None),
        ("ID=flatcar\nID_LIKE=coreos", "etc/ssl/certs/keel-a.pem", "update-ca-certificates", "", None),
        ("ID=arch", "etc/ca-certificates/trust-source/anchors/keel-a.crt", "trust", "extract-compat", None),
        (
            *('ID=rocky\nID_LIKE="rhel fedora"', "etc/pki/ca-trust/source/anchors/keel-a.crt"),
            *("update-ca-trust", "extract", "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"),
        ),
        (
            *('ID=opensuse-leap\nID_LIKE="suse opensuse"', "etc/pki/trust/anchors/keel-a.crt"),
            *("update-ca-certificates", "", "var/lib/ca-certificates/ca-bundle.pem"),
        ),
    ],
)
def test_each_family_is_refreshed_until_its_bundle_agrees(
    busybox_root, authorities, release, anchor, program, arguments, bundle
):
    bundle, tool = bundle or "etc/ssl/certs/ca-certificates.crt", busybox_root / "bin" / program
    (busybox_root / "etc/os-release").write_text(release)
    with inside.calling(supplied.command(busybox_root)) as call:
        ensure = functools.partial(call, "ca_certificate", name="a", content=_pem(authorities[0]))
        assert ensure().outcome == ("NoTrustStore", False)
        tool.write_text("#!/bin/sh\n")
        tool.chmod(0o755)
        assert [ensure().outcome for _ in "12"] == [("TrustRefreshFailed", True), ("TrustRefreshFailed", False)]
        tool.write_text(f'#!/bin/sh -e\n[ "$*" = "{arguments}" ]\nmkdir -p $(dirname {bundle})\ncp {anchor} {bundle}\n')
        assert [ensure().outcome for _ in "12"] == [CHANGED, UNCHANGED]
        tool.write_text("#!/bin/sh\n")
        assert ensure(state="absent").outcome == ("TrustRefreshFailed", True)
        tool.write_text(f"#!/bin/sh\n: >{bundle}\n")
        assert [ensure(state="absent").outcome for _ in "12"] == [CHANGED, UNCHANGED]


def test_a_host_of_no_known_family_is_refused(tmp_path):
    with pytest.raises(KeelError, match="no trust store"):
        trust_stores.of(tmp_path)


def test_what_is_not_whole_certificates_is_refused_and_not_quoted(tmp_path, authorities):
    good, key = _pem(authorities[0]), authorities[0].client("a").key.read_text()
    awkward = json.loads((tools.REPOSITORY / "tests/data/awkward-text.json").read_text()).values()
    disguised = key.replace("EC PRIVATE KEY", "CERTIFICATE")
    for content in (key, good + key, disguised, good + good[:200], good.replace("MII", "AAA", 1), *awkward):
        with pytest.raises(KeelError, match=r"\Acontent (holds|is not|has a damaged)[\w ,.]+\Z"):
            ca_certificate.parse(content)
    for content, status in ((good, 0), (key, 2), (good + key, 2), (key.splitlines()[1], 2)):
        config = running.manifest(type="ca_certificate", certificate_name="a", content=content)
        done = running.keel_here("validate", "-f", running.save(tmp_path, config))
        assert bool(done.returncode) == bool(status)
        assert key.splitlines()[1][:20] not in done.stdout + done.stderr
