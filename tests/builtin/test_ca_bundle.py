"""A refresh never leaves the host with a bundle that TLS clients refuse."""

import functools
import shutil
import subprocess

import pytest

from tests import samples
from tests.bed import needs, pki, supply
from tests.builtin import inside, supplied
from tests.reconcile.passes import Passes

# As Flatcar's did before 2025.
JOINING = "#!/bin/sh\ncat /etc/ssl/certs/*.pem >/etc/ssl/certs/ca-certificates.crt\n"


class Store:
    """A host that trusts `theirs`, from a file with no last newline. A server of each authority is running."""

    def __init__(self, root, theirs, ours):
        self.root, self.ours = root, ours.certificate.read_text()
        self.directory = root / "etc/ssl/certs"
        self.directory.mkdir(parents=True)
        self.anchor, self.bundle = self.directory / "a-team.pem", self.directory / "ca-certificates.crt"
        self.anchor.write_text(theirs.certificate.read_text().rstrip())
        shutil.copy(self.anchor, self.bundle)
        (root / "etc/os-release").write_text("ID=flatcar\n")
        self.tool = root / "bin/update-ca-certificates"
        self.tool.write_text(JOINING)
        self.tool.chmod(0o755)

    def trusted(self):
        client = [needs.tool("openssl"), "s_client", "-verify_return_error", "-CAfile", self.bundle, "-connect"]
        run = functools.partial(subprocess.run, input=b"", capture_output=True, check=False)
        return [not run([*client, f"127.0.0.1:{each.server_port}"]).returncode for each in self.servers]

    def files(self):
        return {file.name: file.read_bytes() for file in self.directory.iterdir()}


@pytest.fixture
def store(busybox_root, tmp_path):
    theirs, ours = pki.Authority(tmp_path), pki.Authority(tmp_path)
    made = Store(busybox_root, theirs, ours)
    with (
        supply.serving({}, authority=theirs) as one,
        supply.serving({}, authority=ours) as two,
        inside.calling(supplied.command(busybox_root)) as call,
    ):
        made.servers, made.ensure = (one, two), functools.partial(call, "ca_certificate", name="corp")
        yield made


def test_an_anchor_without_its_last_newline_is_named_and_the_old_bundle_is_back(store):
    before = store.files()
    failed = store.ensure(content=store.ours)
    assert (store.trusted(), store.files()) == ([True, False], before)
    assert failed.outcome == ("TrustRefreshFailed", False)
    assert "newline at the end of /etc/ssl/certs/a-team.pem" in failed.message

    store.anchor.write_text(store.anchor.read_text() + "\n")
    assert (store.ensure(content=store.ours).outcome, store.trusted()) == ((None, True), [True, True])


@pytest.mark.parametrize(
    "refresh",
    [
        pytest.param(": >$bundle; exit 1", id="emptied"),
        pytest.param("rm $bundle", id="removed"),
        pytest.param("head -c 200 /etc/ssl/certs/a-team.pem >$bundle; exit 1", id="cut-off"),
    ],
)
def test_a_refresh_that_spoils_the_bundle_is_taken_back(store, refresh):
    store.tool.write_text(f"#!/bin/sh\nbundle=/etc/ssl/certs/ca-certificates.crt\n{refresh}\n")
    before = store.files()
    assert store.ensure(content=store.ours).outcome == ("TrustRefreshFailed", False)
    assert (store.trusted(), store.files()) == ([True, False], before)


@pytest.mark.parametrize("ending", ["", "\n# The end"], ids=["refused-whole", "ours-is-skipped"])
def test_a_bundle_that_only_seems_to_hold_the_certificate_is_no_success(store, ending):
    store.anchor.write_text(store.anchor.read_text() + ending)
    (store.directory / "keel-corp.pem").write_text(store.ours)
    store.bundle.write_text(store.anchor.read_text() + store.ours)
    assert not store.trusted()[1]
    assert store.ensure(content=store.ours, dry=True).outcome == (None, True)
    failed = store.ensure(content=store.ours)
    assert (failed.outcome, "a-team.pem" in failed.message) == (("TrustRefreshFailed", False), True)


def test_a_removal_or_a_revert_that_would_spoil_the_bundle_fails_and_can_be_tried_again(store, tmp_path):
    whole = store.anchor.read_text() + "\n"
    store.anchor.write_text(whole)
    (store.directory / "z-team.pem").write_text(pki.Authority(tmp_path).certificate.read_text())
    ours = samples.nodeconfig("ca", type="ca_certificate", params={"certificate_name": "corp", "content": store.ours})
    keel = Passes(store.root)
    assert keel.apply(ours)[0].reason == "Changed"
    store.anchor.write_text(whole.rstrip())
    assert store.ensure(content=store.ours, state="absent").outcome == ("TrustRefreshFailed", False)
    assert ("a-team.pem" in keel.revert(ours).message, store.trusted()) == (True, [True, True])
    store.anchor.write_text(whole)
    assert (keel.revert(ours).reason, store.trusted()) == ("Reverted", [True, False])
