import hashlib
import io
import os
import tarfile

import pytest

from keel.bundles import archive, manifest
from keel.bundles.store import Store
from keel.errors import KeelError
from tests.bundles import support

TASKS = ("roles/a/tasks/main.yml", {"content": b"[]"})
WHOLE = support.tarball(TASKS)
OLD, NEW = "0" * 64, "1" * 64


def link(target, kind=tarfile.SYMTYPE):
    return {"type": kind, "linkname": target}


def having(*members):
    return support.tarball(TASKS, *members)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        pytest.param(having(("../../out", {})), "points outside", id="parent"),
        pytest.param(having(("/out", {})), "points outside", id="absolute"),
        pytest.param(having(("roles/l", link("/etc"))), "points outside", id="absolute-link"),
        pytest.param(having(("roles/l", link("../../files/roles"))), "points outside", id="link-out-and-in"),
        pytest.param(having(("roles/l", link("..")), ("m", link("roles/l/.."))), "points outside", id="two-links"),
        pytest.param(having(("roles/l", link("a")), ("roles/l/x", {})), "twice", id="written-through-a-link"),
        pytest.param(having(("h", link("../bundle.json", tarfile.LNKTYPE))), "points outside", id="hard-link"),
        pytest.param(having(("h", link("nothing", tarfile.LNKTYPE))), "none of its files", id="hard-link-to-nothing"),
        pytest.param(having(("null", {"type": tarfile.CHRTYPE})), "device", id="device"),
        pytest.param(having(("pipe", {"type": tarfile.FIFOTYPE})), "pipe", id="pipe"),
        pytest.param(having(TASKS), "twice", id="twice"),
        pytest.param(having(("x" * 300, {})), "too long", id="long-name"),
        pytest.param(having(("x" * (2 << 20), {})), "header", id="huge-header"),
        pytest.param(having(("d/" * 200 + "x", {})), "deep", id="deep"),
        pytest.param(having(("big", {"content": bytes(5 << 20)})), "unpacks to over 4 MiB", id="bomb"),
        pytest.param(having(*((f"f{n}", {}) for n in range(300))), "over 250 members", id="many"),
        pytest.param(WHOLE[:-6], "not a whole", id="cut-off"),
        pytest.param(b"<html>", "not a whole", id="not-an-archive"),
        pytest.param(b"", "not a whole", id="empty"),
        pytest.param(support.tarball(("repo-main/roles/a", {})), "neither roles/", id="one-level-down"),
    ],
)
def test_a_bad_bundle_leaves_nothing_and_the_good_one_stays(tmp_path, monkeypatch, content, words):
    monkeypatch.setattr(archive, "MOST_UNPACKED_BYTES", 4 << 20)
    monkeypatch.setattr(archive, "MOST_MEMBERS", 250)
    store = Store(tmp_path / "bundles")
    store.add(OLD, lambda file: file.write(WHOLE))
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(KeelError, match=words):
        store.add(NEW, lambda file: file.write(content))
    assert sorted(tmp_path.rglob("*")) == before
    assert (bool(store.find(OLD)), store.find(NEW)) == (True, None)


def test_a_tarball_made_by_hand_keeps_its_links_and_loses_setuid(tmp_path):
    members = ("./", {"type": tarfile.DIRTYPE}), ("./run", {"mode": 0o4777}), ("./hard", link("./run", tarfile.LNKTYPE))
    archive.unpack(io.BytesIO(having(*members, ("roles/b", link("a")))), tmp_path / "top")
    assert (tmp_path / "top/hard").stat().st_mode & 0o7777 == 0o755
    assert (tmp_path / "top/roles/b/tasks/main.yml").read_text() == "[]"


def test_a_download_stops_at_the_limit(monkeypatch):
    monkeypatch.setattr(archive, "MOST_BYTES", 1 << 20)
    with pytest.raises(KeelError, match="over 1 MiB"):
        archive.save(iter(lambda: bytes(4096), None), io.BytesIO(), OLD, "a server")


def test_only_what_nobody_holds_is_removed(tmp_path):
    agent, command = Store(tmp_path), Store(tmp_path)
    command.add(OLD, lambda file: file.write(WHOLE))
    (tmp_path / "tmp-of-a-killed-process/files").mkdir(parents=True)
    agent.remove_all(but=())
    assert os.listdir(tmp_path) == [OLD]
    command.close()
    agent.remove_all(but=())
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(
    ("record", "found"), [(f'{{"version": 1, "digest": "{OLD}"}}', True), ('{"version": 2}', False), ("", False)]
)
def test_format_1_opens_and_any_other_is_replaced(tmp_path, record, found):
    support.write(tmp_path / OLD, {"bundle.json": record, "files/roles/a/tasks/main.yml": "[]"})
    store = Store(tmp_path)
    assert bool(store.find(OLD)) == found
    store.add(OLD, lambda file: file.write(WHOLE))
    assert store.find(OLD)


def test_the_manifest_never_changes(tmp_path):
    pinned = (
        '{"config":{"digest":"sha256:44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","mediaType":'
        '"application/vnd.keel.bundle.config.v1+json","size":2},"layers":[{"annotations":'
        f'{{"org.opencontainers.image.title":"bundle.tar.gz"}},"digest":"sha256:{OLD}","mediaType":'
        '"application/vnd.oci.image.layer.v1.tar+gzip","size":7}],"mediaType":'
        '"application/vnd.oci.image.manifest.v1+json","schemaVersion":2}'
    )
    assert manifest.BundleFile(tmp_path, OLD, 7).manifest_digest == hashlib.sha256(pinned.encode()).hexdigest()
