"""A bundle's file: writing one that is the same every time, and unpacking one that nobody has vetted."""

import errno
import gzip
import hashlib
import io
import os
import posixpath
import shutil
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from keel.api.validation import wording
from keel.errors import KeelError

if TYPE_CHECKING:  # An agent that has no bundle need not load it.
    import tarfile

MOST_BYTES = 256 << 20
MOST_UNPACKED_BYTES = 1 << 30
MOST_MEMBERS = 50_000
MOST_DEPTH = 100
PIECE_BYTES = 1 << 20
_LONGEST_READ = 256 << 10
_REBUILD = "Build it with keel bundle build"
_BAD_NAMES = (errno.EEXIST, errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG)


@dataclass(frozen=True)
class Link:
    target: str


Member = Path | bytes | Link


def write(members: Mapping[str, Member], file: BinaryIO) -> None:
    """Write what git would keep of the members: names, contents, links and who may execute."""
    import tarfile

    directories = {str(parent) for name in members for parent in Path(name).parents[:-1]}
    with (
        gzip.GzipFile(filename="", mode="wb", compresslevel=6, fileobj=file, mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT, encoding="utf-8") as tar,
    ):
        for name in sorted({*directories, *members}, key=os.fsencode):
            info, member = tarfile.TarInfo(name), members.get(name)
            if member is None:
                info.type, info.mode = tarfile.DIRTYPE, 0o755
                tar.addfile(info)
            elif isinstance(member, Link):
                info.type, info.mode, info.linkname = tarfile.SYMTYPE, 0o777, member.target
                tar.addfile(info)
            elif isinstance(member, bytes):
                info.size = len(member)
                tar.addfile(info, io.BytesIO(member))
            else:
                info.size, info.mode = member.stat().st_size, _mode(member.stat().st_mode)
                with member.open("rb") as content:
                    tar.addfile(info, content)


def save(pieces: Iterable[bytes], file: BinaryIO, sha256: str, origin: str) -> None:
    """Write a download, and raise KeelError unless it is within the limit and has this digest."""
    digest, size = hashlib.sha256(), 0
    for piece in pieces:
        if (size := size + len(piece)) > MOST_BYTES:
            raise too_large(f"is over {MOST_BYTES >> 20} MiB")
        digest.update(piece)
        file.write(piece)
    check_digest(digest.hexdigest(), sha256, origin)


def check_digest(found: str, wanted: str, origin: str) -> None:
    if found != wanted:
        message = f"What {origin} holds has the SHA-256 {found}, not {wanted}. Publish it again, or fix spec.source."
        raise KeelError(reason="BundleDigestMismatch", message=message)


def unpack(file: BinaryIO, top: Path) -> None:
    """Fill the new directory `top`. After an error the caller removes it.

    Raises:
        KeelError: The bundle is damaged, too large, or reaches outside.
        OSError: The disk has refused.
    """
    import tarfile

    top.mkdir()
    try:
        with (
            _Bounded(fileobj=file, mode="rb") as plain,
            tarfile.open(fileobj=plain, mode="r:", encoding="utf-8") as tar,
        ):
            links = _extract(tar, top)
            while plain.read(_LONGEST_READ):  # gzip's checksum comes last.
                pass
        _link(links, top)
    except (tarfile.TarError, gzip.BadGzipFile, EOFError, zlib.error, ValueError, RecursionError):
        raise invalid("is not a whole .tar.gz file") from None
    except OSError as error:
        if error.errno not in _BAD_NAMES:
            raise
        name = wording.quote(os.path.relpath(error.filename2 or error.filename, top))
        raise invalid(f"has {name} twice, or under too long a name") from None
    if not ((top / "roles").is_dir() or (top / "collections").is_dir()):
        raise invalid("has neither roles/ nor collections/ at its top")


def invalid(fault: str) -> KeelError:
    return KeelError(reason="InvalidBundle", message=f"The bundle {fault}. {_REBUILD}.")


def too_large(fault: str) -> KeelError:
    return KeelError(
        reason="BundleTooLarge", message=f"The bundle {fault}. Split it, or leave large files to download."
    )


class _Bounded(gzip.GzipFile):
    def read(self, size: int | None = -1) -> bytes:
        if size is None or not 0 <= size <= _LONGEST_READ:  # tarfile holds a header, whatever size it claims.
            raise invalid(f"has a header of over {_LONGEST_READ >> 10} KiB")
        _check_size(self.tell())
        return super().read(size)


def _check_size(size: int) -> None:
    if size > MOST_UNPACKED_BYTES:
        raise too_large(f"unpacks to over {MOST_UNPACKED_BYTES >> 20} MiB")


def _extract(tar: "tarfile.TarFile", top: Path) -> list[tuple[str, str]]:
    """Write all but the symbolic links, so that nothing is written through one, and return those."""
    links, size = [], 0
    made: set[Path] = set()
    for count, member in enumerate(iter(tar.next, None), 1):
        tar.members.clear()  # type: ignore[attr-defined]  # It would keep every header.
        member.name, member.linkname = _local(member.name), _local(member.linkname)
        name = _inside(member.name, member.name)
        made.update((Path(name), *Path(name).parents[:-1]))
        if max(count, len(made)) > MOST_MEMBERS:
            raise too_large(f"has over {MOST_MEMBERS} members")
        _check_size(size := size + abs(member.size))
        path = top / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if member.isdir():
            path.mkdir(exist_ok=True)
        elif member.issym():
            links.append((name, member.linkname))
        elif member.islnk():
            if not (original := top / _inside(member.linkname, name)).is_file():
                raise invalid(f"has the hard link {wording.quote(name)}, which leads to none of its files")
            _check_size(size := size + original.stat().st_size)
            os.link(original, path)
        elif member.isreg() and (content := tar.extractfile(member)):
            with path.open("xb") as file:
                shutil.copyfileobj(content, file, _LONGEST_READ // 4)
            path.chmod(_mode(member.mode))
        else:
            raise invalid(f"has {wording.quote(name)}, which is a device or a pipe")
    for directory in filter(Path.is_dir, (top / each for each in made)):
        directory.chmod(0o755)  # A role may copy it with its mode, which the umask must not decide.
    return links


def _link(links: list[tuple[str, str]], top: Path) -> None:
    real_top = Path(os.path.realpath(top))
    for name, target in links:
        if not target or posixpath.normpath(posixpath.join(posixpath.dirname(name), target)).split("/")[0] in (
            "",
            "..",
        ):
            raise _outside(name)
        (top / name).symlink_to(target)  # Its parents are real directories, since they were made first.
    for name, _ in links:  # One link can lead through another.
        if not Path(os.path.realpath(top / name)).is_relative_to(real_top):
            raise _outside(name)


def _local(name: str) -> str:
    """Return the name that puts the same bytes on the disk, whatever the locale."""
    return os.fsdecode(name.encode(errors="surrogateescape"))


def _inside(name: str, member: str) -> str:
    if name.startswith("/") or ".." in name.split("/"):
        raise _outside(member)
    if name.count("/") > MOST_DEPTH:
        raise too_large(f"has directories over {MOST_DEPTH} deep")
    return posixpath.normpath(name)


def _outside(member: str) -> KeelError:
    return invalid(f"has the member {wording.quote(member)}, which points outside it")


def _mode(mode: int) -> int:
    return 0o755 if mode & 0o100 else 0o644
