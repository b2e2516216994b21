"""Read one regular file of a tar or zip archive. Nothing is ever unpacked under the archive's own names."""

import lzma
import posixpath
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO

from keel import errors
from keel.builtin.download import web
from keel.errors import KeelError

DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError)


def require_inside(member: str) -> None:
    if member.startswith("/") or ".." in member.split("/"):
        raise _bad(f"archive_member {member!r} points outside the archive. Give a relative path with no '..'.")


def pieces(archive: IO[bytes], member: str) -> Iterator[bytes]:
    try:
        archive.seek(0)
        # Tar comes first, since one that ends in a zip file passes for a zip.
        with (_in_tar if tarfile.is_tarfile(archive) else _in_zip)(archive, member) as stream:
            while piece := stream.read(web.PIECE_BYTES):
                yield piece
    except DAMAGE:
        message = "The download is not a readable zip or tar (plain, gz, bz2 or xz). Check url, or drop archive_member."
        raise _bad(message) from None


def _in_tar(archive: IO[bytes], member: str) -> IO[bytes]:
    archive.seek(0)
    tar = tarfile.open(fileobj=archive)  # noqa: SIM115 - The file is the caller's to close.
    entries = tar.getmembers()
    entry = entries[_position([each.name for each in entries], member)]
    if entry.isreg() and (stream := tar.extractfile(entry)):
        return stream
    raise _not_a_file(member)


def _in_zip(archive: IO[bytes], member: str) -> IO[bytes]:
    zipped = zipfile.ZipFile(archive)
    entry = zipped.infolist()[_position(zipped.namelist(), member)]
    if entry.is_dir() or stat.S_IFMT(entry.external_attr >> 16) not in (0, stat.S_IFREG):
        raise _not_a_file(member)
    return zipped.open(entry)


def _position(names: list[str], member: str) -> int:
    """Return the member's index. Of several with one name, the last counts, as it does for tar."""
    positions = {posixpath.normpath(name): number for number, name in enumerate(names)}
    if (found := positions.get(posixpath.normpath(member))) is None:
        near = errors.nearest(member, positions)
        advice = f"Did you mean {near!r}?" if near else "Give its whole path, as the archive lists it."
        raise _bad(f"The archive has no {member!r}. {advice}")
    return found


def _not_a_file(member: str) -> KeelError:
    return _bad(f"{member!r} is a link, a directory or a device in the archive. Name a regular file.")


def _bad(message: str) -> KeelError:
    return KeelError(reason="BadArchive", message=message)
