"""The members of a tar or zip archive, in order. Neither library unpacks anything, or is trusted with a size."""

import bz2
import contextlib
import copy
import gzip
import lzma
import os
import stat
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO, Any, Literal

from keel.builtin.download import archives
from keel.errors import KeelError

Kind = Literal["file", "directory", "link", "hard link", "device"]

_PIECE_BYTES = 64 << 10
_LONGEST_HEADER = 256 << 10
_LONGEST_TARGET = 4095
_COMPRESSIONS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
    b"]\0\0": lzma.open,
}
_ZIP_KINDS: dict[int, Kind] = {0: "file", stat.S_IFREG: "file", stat.S_IFDIR: "directory", stat.S_IFLNK: "link"}
_ZIP_UNIX, _ZIP_ENCRYPTED, _ZIP_UTF8 = 3, 0x1, 0x800
_UNREADABLE = "is not a whole zip or tar (plain, gz, bz2 or xz). Check url"


@dataclass(frozen=True)
class Member:
    name: str
    kind: Kind
    mode: int
    size: int
    target: str
    pieces: Iterator[bytes]
    """A file's content. It can be read only until the next member is asked for."""


def members(archive: IO[bytes], most_bytes: int) -> Iterator[Member]:
    """Raise KeelError for an archive that is damaged, or that unpacks to more than `most_bytes`."""
    with _reading(_UNREADABLE):
        archive.seek(0)
        start = archive.read(tarfile.BLOCKSIZE)
        is_tar = start[257:262] == b"ustar"
        opener = next((each for magic, each in _COMPRESSIONS.items() if start.startswith(magic) and not is_tar), None)
        is_zip = not (is_tar or opener) and zipfile.is_zipfile(archive)
        archive.seek(0)
        yield from _of_zip(archive) if is_zip else _of_tar(_Bounded(opener(archive) if opener else archive, most_bytes))


def bad(fault: str) -> KeelError:
    return KeelError(reason="BadArchive", message=f"The archive {fault}.")


def too_large(most_bytes: int) -> KeelError:
    return bad(f"unpacks to over {most_bytes >> 20} MiB, far more than its own size. Check url")


def quoted(name: str) -> str:
    return repr(name if len(name) <= 200 else f"{name[:200]}...")


class _Bounded:
    """The stream that tarfile reads."""

    def __init__(self, stream: IO[bytes], most_bytes: int) -> None:
        self._stream, self._most_bytes = stream, most_bytes
        self.seek, self.tell, self.seekable = stream.seek, stream.tell, stream.seekable
        self.last = b""

    def read(self, size: int) -> bytes:
        if not 0 <= size <= _LONGEST_HEADER:  # tarfile holds a header in memory, whatever size it claims.
            raise bad(f"has a header of over {_LONGEST_HEADER >> 10} KiB. Check url")
        if self.tell() > self._most_bytes:
            raise too_large(self._most_bytes)
        self.last = self._stream.read(size)
        return self.last


def _of_tar(stream: _Bounded) -> Iterator[Member]:
    name = ""
    with tarfile.TarFile(fileobj=stream, encoding="utf-8") as tar:  # type: ignore[arg-type]
        for each in iter(tar.next, None):
            tar.members.clear()  # type: ignore[attr-defined]  # It would keep every header.
            name, kind = os.fsdecode(each.name.encode(errors="surrogateescape")), _tar_kind(each)
            if each.size < 0:
                raise bad(_UNREADABLE)
            content = _pieces(name, each.size, lambda each=each: tar.extractfile(each))  # type: ignore[misc]
            yield Member(
                name, kind, each.mode, each.size, os.fsdecode(each.linkname.encode(errors="surrogateescape")), content
            )
    # tarfile takes a header that it cannot read for the end. Reading on also checks the compression's own checksum.
    while stream.last:
        if stream.last.strip(b"\0"):
            raise bad(f"has data past the stated size of {quoted(name)}, or is damaged there. Ask its publisher")
        stream.read(_PIECE_BYTES)


def _tar_kind(member: tarfile.TarInfo) -> Kind:
    if member.isreg():
        return "file"
    return "directory" if member.isdir() else "link" if member.issym() else "hard link" if member.islnk() else "device"


def _of_zip(archive: IO[bytes]) -> Iterator[Member]:
    with zipfile.ZipFile(archive) as zipped:
        for each in zipped.infolist():
            name, mode = _zip_name(each), each.external_attr >> 16
            if each.create_system != _ZIP_UNIX and not mode & stat.S_IRUSR:  # Windows has flags of its own there.
                mode = 0
            if each.flag_bits & _ZIP_ENCRYPTED:
                raise bad(f"has {quoted(name)} under a password. Publish it without one")
            kind = "directory" if name.endswith("/") else _ZIP_KINDS.get(stat.S_IFMT(mode), "device")
            step = zipfile.ZipExtFile.MIN_READ_SIZE if each.compress_type == zipfile.ZIP_LZMA else _PIECE_BYTES
            content = _pieces(name, each.file_size, lambda each=each: _open_in_zip(zipped, each), step)  # type: ignore[misc]
            target = os.fsdecode(b"".join(content)) if kind == "link" and each.file_size <= _LONGEST_TARGET else ""
            yield Member(name, kind, mode or (0o755 if kind == "directory" else 0o644), each.file_size, target, content)


def _zip_name(member: zipfile.ZipInfo) -> str:
    """On Unix, zip stores a name's own bytes and says nothing of them. Windows' tools may separate with backslashes."""
    if member.create_system == _ZIP_UNIX:
        return os.fsdecode(member.orig_filename.encode("utf-8" if member.flag_bits & _ZIP_UTF8 else "cp437"))
    return os.fsdecode(member.orig_filename.replace("\\", "/").encode())


def _open_in_zip(zipped: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    member = copy.copy(member)
    if member.compress_type == zipfile.ZIP_BZIP2:  # zipfile would decompress it with no bound. It has its own CRC.
        member.compress_type, member.file_size = zipfile.ZIP_STORED, member.compress_size
        del member.CRC
        return bz2.BZ2File(zipped.open(member))
    member.file_size += 1  # Else zipfile cuts off what is past the stated size.
    return zipped.open(member)


def _pieces(name: str, size: int, opener: Callable[[], Any], step: int = _PIECE_BYTES) -> Iterator[bytes]:
    fault = f"has {quoted(name)}, which is damaged, not of its stated size, or packed in an unknown way. Check url"
    with _reading(fault), opener() as stream:
        while (piece := stream.read(step)) and (size := size - len(piece)) >= 0:
            yield piece
    if size:
        raise bad(fault)


@contextlib.contextmanager
def _reading(fault: str) -> Iterator[None]:
    try:
        yield
    except (*archives.DAMAGE, ValueError, OverflowError):
        raise bad(fault) from None
