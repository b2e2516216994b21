"""The type ca_certificate: put certificates among a host's anchors, and refresh until its bundle agrees.

Each certificate has a file: keel-NAME.crt, keel-NAME+2.crt and so on. They are public, so they get mode 0644 even from
a Secret. Every run reads the bundle, and refreshes it if it disagrees or an earlier refresh did not finish.
"""

import base64
import contextlib
import hashlib
import os
import re
import shutil
import ssl
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from keel.builtin.shared import files, params, records, trust_stores
from keel.builtin.shared.report import Report
from keel.builtin.shared.root import HOST
from keel.errors import KeelError
from keel.host import output
from keel.state import revert_notes

_KIND = "ca_certificate"
_BLOCK = re.compile(r"-----BEGIN CERTIFICATE-----([A-Za-z0-9+/=\s]*)-----END CERTIFICATE-----")
# In a bundle, TLS libraries pass over a block that does not begin a line.
_BLOCK_IN_A_FILE = re.compile(rf"(?m)^\ufeff?{_BLOCK.pattern}")
_MOST_OUTPUT = 4096
_LINKS = Path("/etc/ssl/certs")


class _SpoiltBundleError(KeelError):
    """The refresh has been taken back."""


def parse(content: str) -> list[bytes]:
    """Return each certificate once, in DER. Comments between them are dropped. No error quotes the content."""
    if "PRIVATE KEY" in content:
        raise params.invalid("content holds a private key. Give only the certificate, and treat that key as exposed.")
    blocks = _BLOCK.findall(content)
    if not blocks or re.search("-----(BEGIN|END)", _BLOCK.sub("", content)):
        message = "content is not whole PEM certificates. Give each from its BEGIN CERTIFICATE line to its END line."
        raise params.invalid(message)
    found = []
    for number, block in enumerate(blocks, 1):
        try:
            found.append(base64.b64decode("".join(block.split()), validate=True))
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=found[-1])
        except (ValueError, ssl.SSLError):
            raise params.invalid(f"content has a damaged certificate, number {number}. Copy it again.") from None
    return list(dict.fromkeys(found))


def ensure(report: Report, name: str, content: str, state: str = "present") -> None:
    report.restart = True
    params.require_name("certificate_name", name)
    certificates, store = parse(content), trust_stores.of(HOST)
    # One a file, as Debian needs. No name holds a +, so these are no other config's.
    wanted = {
        f"{store.anchors}/keel-{name}{f'+{number}' if number > 1 else ''}{store.suffix}": each
        for number, each in enumerate(certificates if state == "present" else [], 1)
    }
    anchors = [str(path) for path in sorted(Path(store.anchors).glob("*")) if path.is_file()]
    existing = _files_of(store, name)
    contents = dict.fromkeys(existing) | {
        path: ssl.DER_cert_to_PEM_cert(each).encode() for path, each in wanted.items()
    }
    given, trusted = set(map(_fingerprint, certificates)), _held_in([store.bundle])
    needed, banned = (given, set()) if state == "present" else (set(), given)
    # On Flatcar the anchors' directory also has the bundle, and links to our own files.
    others = set(map(os.path.realpath, anchors)) - set(map(os.path.realpath, [*existing, store.bundle]))
    if banned and (shared := banned & _held_in(others)):
        report.warn(f"Another file in {store.anchors} holds the certificate, so it stays trusted.")
        banned -= shared

    preview = Report(check=True)
    for path, text in contents.items():
        preview.write(path, text, mode=0o644, symlink="replace")
    pending = records.load(HOST, _KIND, name) is not None
    old_bundle = files.read(HOST, store.bundle)
    if not (
        preview.changed or pending or needed - trusted or banned & trusted or (old_bundle and not _loads(store.bundle))
    ):
        return
    if not shutil.which(store.refresh[0]):
        message = f"This host has no {store.refresh[0]}. Install the package ca-certificates first."
        raise KeelError(reason="NoTrustStore", message=message)
    change = [f"{preview.diff}refresh {store.bundle}\n"]
    if report.check:
        report.changes = change
        return
    _note_further_files(store, name, existing)
    if preview.changed:
        records.save(HOST, _KIND, name)  # The bundle cannot show that a dropped certificate was once ours.
    old_anchors = {path: files.read(HOST, path) for path in contents}
    try:
        for path, text in contents.items():
            if _put(path, text):
                report.changes = change
        _refresh(store, contents, old_bundle, old_anchors, may_be_empty=not needed)
    except _SpoiltBundleError:
        report.changes = []
        if not pending:
            records.drop(HOST, _KIND, name)
        raise
    finally:
        if (now := _held_in([store.bundle])) != trusted:
            report.changes = change
    _require_agreement(store, needed - now, banned & now)
    records.drop(HOST, _KIND, name)
    report.changes = change if pending else report.changes


def revert(report: Report) -> None:
    """Put back a bundle's further files, and refresh."""
    for name, note in revert_notes.current.of_kind("trust").items():
        if note.found is None:  # They came from a Secret, and stay as the first file does.
            continue
        store = trust_stores.of(HOST)
        trusted = _held_in([store.bundle])
        contents = dict.fromkeys(set(_files_of(store, name)) - {note.path}) | note.found
        for path, text in contents.items():
            if _put(path, text and text.encode()):
                report.add(f"put back {path}\n")
        if shutil.which(store.refresh[0]):
            _refresh(store, [note.path, *contents], files.read(HOST, store.bundle), {}, may_be_empty=True)
        if _held_in([store.bundle]) != trusted:
            report.add(f"refresh {store.bundle}\n")
        records.drop(HOST, _KIND, name)


def _note_further_files(store: trust_stores.TrustStore, name: str, existing: list[str]) -> None:
    first = f"{store.anchors}/keel-{name}{store.suffix}"
    # The first file is in the footprint, so the agent has a copy of it.
    further = {path: (files.read(HOST, path) or b"").decode(errors="replace") for path in existing if path != first}
    revert_notes.current.keep_for_a_rollback(f"trust:{name}", further)  # Its backup holds a Secret's text too.
    revert_notes.current.keep(
        f"trust:{name}", None if first in revert_notes.current.data.hidden and existing else further, path=first
    )


def _files_of(store: trust_stores.TrustStore, name: str) -> list[str]:
    ours = re.compile(rf"keel-{re.escape(name)}(\+\d+)?{re.escape(store.suffix)}")
    return [str(path) for path in sorted(Path(store.anchors).glob("*")) if path.is_file() and ours.fullmatch(path.name)]


def _put(path: str, content: bytes | None) -> bool:
    return files.ensure(HOST, path, content, mode=0o644, symlink="replace").changed


def _refresh(
    store: trust_stores.TrustStore,
    anchors: Collection[str],
    old_bundle: bytes | None,
    old_anchors: Mapping[str, bytes | None],
    *,
    may_be_empty: bool,
) -> None:
    """Refresh. If that spoils the bundle, put back the old one and the old anchors, which would spoil it again."""
    failure = _run_refresh(store, anchors)
    if files.read(HOST, store.bundle):
        spoilt = not _loads(store.bundle)
    else:
        spoilt = bool(old_bundle and (failure or not may_be_empty))
    if spoilt:
        advice = _advice(store) or (f"{failure}. Fix that" if failure else f"Check the files in {store.anchors}")
        if [path for path, text in old_anchors.items() if _put(path, text)]:
            _run_refresh(store, anchors)  # For its links, and its bundles in other formats.
        files.ensure(HOST, store.bundle, old_bundle, keep_mode=True, symlink="follow")
        fault = f"After {store.refresh[0]}, TLS clients could not load {store.bundle}, so it is put back as it was"
        raise _SpoiltBundleError(reason="TrustRefreshFailed", message=f"{fault}. {advice}.")
    if failure:
        raise KeelError(reason="TrustRefreshFailed", message=f"{failure}. Fix that on the host.")


def _loads(path: Path | str) -> bool:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except OSError:
        return False
    return True


def _advice(store: trust_stores.TrustStore) -> str:
    """Name the other anchor that spoils a bundle, if there is one."""
    for path in sorted(Path(store.anchors).glob(f"*{store.suffix}")):
        text = path.read_bytes() if path.is_file() else b""
        if b"-----BEGIN" in text and not text.endswith(b"\n"):
            return f"Add a newline at the end of {path}"
        if b"-----BEGIN" in text and not _loads(path):
            return f"Fix or remove {path}, which is damaged"
    return ""


def _run_refresh(store: trust_stores.TrustStore, anchors: Iterable[str]) -> str:
    """Run the host's refresh, and return what went wrong, if anything."""
    # Debian makes its hashed links and runs its hooks only for a name that has no link yet, and leaves dead ones.
    names = {f"{Path(path).stem}.pem" for path in anchors}
    for link in _LINKS.glob("*") if store.anchors.startswith("/usr/local/") else ():
        with contextlib.suppress(OSError):
            if link.is_symlink() and names & {link.name, os.readlink(link)}:
                link.unlink()
    try:
        done = output.run(store.refresh, _MOST_OUTPUT, env={**os.environ, "LC_ALL": "C"})
    except OSError as error:
        return f"{store.refresh[0]} cannot be run: {error.strerror}"
    said = output.abridged(" ".join((done.stderr or done.stdout).split()), 200).rstrip(".") or "no output"
    return f"{store.refresh[0]} exited with {done.returncode}: {said}" if done.returncode else ""


def _require_agreement(store: trust_stores.TrustStore, lacking: set[str], kept: set[str]) -> None:
    if lacking:
        advice = _advice(store) or "Check that it is a CA's, and not on the host's blocklist"
        fault = f"lacks the certificate {min(lacking)[:16]}. {advice}"
    elif kept:
        fault = (
            f"still holds the certificate {min(kept)[:16]}. Remove its other source, such as the distribution's list"
        )
    else:
        return
    raise KeelError(reason="TrustRefreshFailed", message=f"After {store.refresh[0]}, {store.bundle} {fault}.")


def _held_in(paths: Iterable[str]) -> set[str]:
    found = set()
    for path in paths:
        for block in _BLOCK_IN_A_FILE.findall((files.read(HOST, path) or b"").decode(errors="replace")):
            with contextlib.suppress(ValueError):
                found.add(_fingerprint(base64.b64decode(block)))
    return found


def _fingerprint(certificate: bytes) -> str:
    return hashlib.sha256(certificate).hexdigest()
