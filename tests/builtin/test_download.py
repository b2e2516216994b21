import hashlib
import io
import os
import tarfile
import threading
import tracemalloc
import zipfile

import pytest

from keel import resources
from keel.builtin import download
from keel.builtin.download import web
from keel.errors import KeelError
from tests.bed import needs, pki, supply
from tests.engine import support


def _sha(data):
    return hashlib.sha256(data).hexdigest()


def _tar(compression="gz"):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode=f"w:{compression}") as tar:
        kinds = {"./bin/tool": tarfile.REGTYPE, "../out": tarfile.REGTYPE, "link": tarfile.SYMTYPE}
        for name, kind in (kinds | {"hard": tarfile.LNKTYPE, "bin": tarfile.DIRTYPE}).items():
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname, entry.size = kind, "./bin/tool", 3 * (kind == tarfile.REGTYPE)
            tar.addfile(entry, io.BytesIO(b"new"))
    return data.getvalue()


def _zip():
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr("bin/tool", b"new")
        link = zipfile.ZipInfo("link")
        link.external_attr = 0o120777 << 16
        zipped.writestr(link, "bin/tool")
    return data.getvalue()


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def server():
    with supply.serving({"/a": b"new"}) as serving:
        yield serving


def _ensure(root, url, data=b"new", *, check=False, **options):
    return download.converge(download.Download(url, "/tool", _sha(data), **options), root, check=check, diff=True)


@pytest.mark.parametrize(
    ("data", "member"),
    [(b"new", ""), *((each, "bin/tool") for each in (_zip(), *map(_tar, ("", "gz", "bz2", "xz"))))],
    ids=["plain", "zip", "tar", "gz", "bz2", "xz"],
)
def test_only_a_file_that_differs_is_fetched_and_never_in_check_mode(tmp_path, server, data, member):
    server.files["/a"], file = data, tmp_path / "tool"

    def run(**options):
        return _ensure(tmp_path, f"{server.url}/a", data, member=member, **options).changed, len(server.requests)

    assert (run(check=True), support.tree(tmp_path)) == ((True, 0), [])
    assert [run(default_mode=0o600), run(), run(check=True)] == [(True, 1), (False, 1), (False, 1)]
    assert file.stat().st_mode & 0o777 == 0o600
    assert run(mode=0o755) == (True, 1)
    file.write_text("drift")
    assert (run(), file.read_text(), file.stat().st_mode & 0o777) == ((True, 2), "new", 0o755)


@pytest.mark.parametrize(("data", "member"), [(b"new", ""), (_zip(), "bin/tool")], ids=["plain", "member"])
def test_a_sha512_serves_alone_and_beside_a_sha256_both_must_match(tmp_path, server, data, member):
    server.files["/a"], right = data, hashlib.sha512(data).hexdigest().upper()

    def run(sha256, sha512):
        wanted = download.Download(f"{server.url}/a", "/tool", sha256, member, sha512=sha512)
        return download.converge(wanted, tmp_path).changed

    for *sums, words in (
        (_sha(data), "0" * 128, "the sha512"),
        ("0" * 64, right, "the sha256"),
        (None, None, "neither"),
    ):
        with pytest.raises(KeelError, match=words):
            run(*sums)
    assert (support.tree(tmp_path), run(None, right), run(None, right)) == ([], True, False)
    assert ((tmp_path / "tool").read_text(), len(server.requests)) == ("new", 3)


def test_a_member_that_is_already_there_is_no_change(tmp_path, server):
    (tmp_path / "tool").write_text("new")
    for number, data in enumerate((_zip(), _tar()), 1):
        server.files["/a"] = data
        assert not _ensure(tmp_path, f"{server.url}/a", data, member="bin/tool").changed
        assert len(server.requests) == number


@pytest.mark.parametrize(
    ("answer", "member", "reason", "words"),
    [
        pytest.param(lambda h: h.answer(200, b"other"), "", "ChecksumMismatch", _sha(b"other"), id="checksum"),
        pytest.param(lambda h: h.answer(200, _tar()), "bin/tool", "ChecksumMismatch", "not", id="archive-checksum"),
        pytest.param(lambda h: h.answer(200, b"n", {"Content-Length": 3}), "", "DownloadFailed", "cut off", id="cut"),
        pytest.param(lambda h: h.answer(401), "", "DownloadFailed", "401", id="refused"),
        pytest.param(lambda h: h.answer(302, b"", {"Location": h.path}), "", "DownloadFailed", "302", id="loop"),
        pytest.param(_tar(), "../out", "BadArchive", "outside", id="outside"),
        pytest.param(_tar(), "link", "BadArchive", "is a link", id="symlink"),
        pytest.param(_tar(), "hard", "BadArchive", "is a link", id="hard-link"),
        pytest.param(_tar(), "bin", "BadArchive", "a directory", id="directory"),
        pytest.param(_zip(), "link", "BadArchive", "is a link", id="zip-link"),
        pytest.param(_zip(), "bin/tol", "BadArchive", "Did you mean 'bin/tool'", id="missing"),
        pytest.param(b"text", "a", "BadArchive", "not a readable", id="no-archive"),
        pytest.param(_tar()[:-30], "bin/tool", "BadArchive", "not a readable", id="damaged"),
    ],
)
def test_a_failure_is_one_line_with_no_credentials_and_the_old_file_whole(
    tmp_path, server, answer, member, reason, words
):
    server.files["/a?token=hunter2"] = answer
    (tmp_path / "tool").write_text("old")
    url = server.url.replace("//", "//user:hunter2@") + "/a?token=hunter2"
    with pytest.raises(KeelError, match=words) as raised:
        _ensure(tmp_path, url, b"new" if callable(answer) else answer, member=member)
    assert raised.value.reason == reason
    assert not any(each in raised.value.message for each in ("\n", "hunter2"))
    assert (support.tree(tmp_path), (tmp_path / "tool").read_text()) == (["tool"], "old")


def test_a_silent_server_times_out(tmp_path, server, monkeypatch):
    monkeypatch.setattr(web, "SILENT_SECONDS", 0.05)
    over = threading.Event()
    server.files["/a"] = lambda _: over.wait(60)
    with pytest.raises(KeelError, match="silent"):
        _ensure(tmp_path, f"{server.url}/a")
    over.set()


def test_a_password_goes_to_its_own_server_alone(tmp_path, server):
    with supply.serving({"/a": lambda h: h.answer(302, b"", {"Location": f"{server.url}/a"})}) as first:
        outcome = _ensure(tmp_path, first.url.replace("//", "//u:p%40@") + "/a")
    assert [each.requests[0][1]["Authorization"] for each in (first, server)] == ["Basic dTpwQA==", None]
    assert outcome.diff.endswith(f"from {first.url}/a\n")


def test_the_proxy_variables_are_obeyed(tmp_path, server, monkeypatch):
    with supply.serving({f"{server.url}/a": b"proxied"}) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        assert _ensure(tmp_path, f"{server.url}/a", b"proxied").changed
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert _ensure(tmp_path, f"{server.url}/a", b"new").changed


def test_a_large_file_is_never_in_memory(tmp_path, server):
    data = server.files["/a"] = bytes(40 << 20)
    tracemalloc.start()
    try:
        assert [_ensure(tmp_path, f"{server.url}/a", data).changed for _ in "12"] == [True, False]
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()


def test_the_role_uses_the_trust_store_and_the_accounts_of_the_host(tmp_path):
    needs.root()
    authority, root, data = pki.Authority(tmp_path), tmp_path / "root", _tar("xz")
    (root / "etc/ssl/certs").mkdir(parents=True)
    (root / "etc/passwd").write_text("app:x:1234:1234::/:/bin/sh\n")
    with supply.serving({"/a": data}, authority=authority) as server:
        url = f"{server.url}/a"
        with pytest.raises(KeelError, match="ca_certificate"):
            _ensure(root, url)
        (root / "etc/ssl/certs/ca-certificates.crt").write_text(authority.certificate.read_text())
        params = {"url": url, "path": "/tool", "sha256": _sha(data), "archive_member": "bin/tool", "owner": "app"}
        support.assert_succeeded(support.ensure(root, resources.ROLES / "download", params), changed=True)
    assert _ensure(root, url, group="7").changed
    found = (root / "tool").stat()
    assert ((root / "tool").read_text(), found.st_uid, found.st_gid) == ("new", 1234, 7)


def test_a_new_version_warns_that_it_drops_the_setuid_bit(tmp_path, server):
    server.files["/a"], file = b"new", tmp_path / "tool"
    file.write_text("old")
    file.chmod(0o4755)
    [warning] = _ensure(tmp_path, f"{server.url}/a", b"new").warnings
    assert "/tool loses its setuid bit" in warning
    assert file.stat().st_mode & 0o7777 == 0o755
