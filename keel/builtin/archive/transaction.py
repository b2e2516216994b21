"""Carry out a plan, whole or not at all.

The steps are recorded first. Then every new file is written under a temporary name, and only then are they renamed,
so a running program keeps its old file. Each old file keeps a second name until the change is committed. That is how
a failure, or the next run after a kill, undoes the change with no download and no free space.
"""

import collections
import dataclasses
import errno
import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from keel.builtin.archive import plan, record
from keel.builtin.archive.formats import quoted
from keel.builtin.archive.listing import Listing
from keel.builtin.archive.record import Record, Step
from keel.builtin.download import web
from keel.builtin.shared import files
from keel.host import atomic, selinux
from keel.state import path_notes


def needs_content(step: Step) -> bool:
    """Tell whether only the archive has the file's bytes."""
    return bool(step.new and step.new.kind == "file" and not step.new.holds_the_same(step.old and step.old.entry))


class Transaction:
    """`name` is the record's. Methods raise KeelError."""

    def __init__(self, root: Path, name: str, steps: list[Step]) -> None:
        self._root, self._name, self._steps = root, name, steps
        self.is_under_way = False
        """Whether the host may differ from what it was."""

    def run(self, old: Record, new: Record, listing: Listing | None) -> None:
        self._require_room()
        try:
            record.save(self._root, self._name, dataclasses.replace(old, steps=self._steps, phase="open"))
            self._stage(listing)
            self.is_under_way = True
            for number, step in enumerate(self._steps):
                with files.worded("write" if step.new else "remove", quoted(step.path)):
                    self._do(number, step)
            self._sync()
            record.save(self._root, self._name, dataclasses.replace(new, steps=self._steps, phase="committed"))
        except Exception:
            if record.load(self._root, self._name).phase != "committed":
                self.undo()
                self.is_under_way = False
                self.end(old)
            raise
        self.end(new)

    def undo(self) -> None:
        """It can be repeated, and can begin at any point of the change."""
        for number, step in reversed(list(enumerate(self._steps))):
            with files.worded("put back", quoted(step.path)):
                self._undo(number, step)
        self._sync()

    def end(self, result: Record) -> None:
        for number, step in enumerate(self._steps):
            with files.worded("tidy up beside", quoted(step.path)):
                for temporary in filter(files.look, (self._temporary(number, "new"), self._temporary(number, "old"))):
                    temporary.unlink()
        self._sync()
        record.save(self._root, self._name, record.at_rest(result))

    def _file(self, path: str) -> Path:
        return self._root / path.lstrip("/")

    def _temporary(self, number: int, side: str) -> Path:
        return self._file(self._steps[number].beside) / f".keel-{self._name[:16]}-{number}.{side}"

    def _require_room(self) -> None:
        """To fill the disk, even for a moment, would hurt the node's other programs."""
        needed: collections.Counter[int] = collections.Counter()
        for step in (each for each in self._steps if each.new and each.new.size):
            with files.worded("write", quoted(step.path)):
                device = (directory := self._file(step.beside)).stat().st_dev
                needed[device] += step.new.size if step.new else 0
                if (disk := shutil.disk_usage(directory)).total and needed[device] > disk.total - disk.used:
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def _stage(self, listing: Listing | None) -> None:
        from_archive = collections.defaultdict(list)
        for number, step in enumerate(self._steps):
            if step.new and needs_content(step):
                from_archive[step.new.content].append(number)
            elif step.new and step.new.kind != "directory":
                self._stage_one(number, _read(self._file(step.path)))
        for sha256, pieces in listing.contents(from_archive) if listing and from_archive else ():
            first, *alike = from_archive[sha256]
            self._stage_one(first, pieces)
            for number in alike:
                self._stage_one(number, _read(self._temporary(first, "new")))

    def _stage_one(self, number: int, content: Iterable[bytes]) -> None:
        step, temporary = self._steps[number], self._temporary(number, "new")
        assert step.new
        file = self._file(step.path)
        with files.worded("write", quoted(step.path)):
            temporary.unlink(missing_ok=True)
            if step.new.kind == "file":
                atomic.stage(temporary, file, content, step.new.mode or 0, (step.uid, step.gid), inherit=bool(step.old))
            else:
                temporary.symlink_to(step.new.content)
                os.lchown(temporary, *(-1 if each is None else each for each in (step.uid, step.gid)))
                selinux.set_label(temporary, selinux.default_label(file, stat.S_IFLNK))

    def _do(self, number: int, step: Step) -> None:
        file, aside = self._file(step.path), self._temporary(number, "old")
        if not path_notes.direct(self._root, step.path):
            raise OSError(None, "one of its parents has just become a link")
        if step.new and step.new.kind == "directory":
            (atomic.set_access if step.old else atomic.make_directory)(file, step.new.mode, step.uid, step.gid)
        elif step.new:
            if step.old:
                try:
                    os.link(file, aside, follow_symlinks=False)
                except OSError:  # Not every file system has hard links.
                    file.rename(aside)
            self._temporary(number, "new").rename(file)
        elif step.old and step.old.entry.kind == "directory":
            file.rmdir()
        else:
            file.rename(aside)

    def _undo(self, number: int, step: Step) -> None:
        if not (file := path_notes.direct(self._root, step.path)):
            return
        now, aside = files.look(file), self._temporary(number, "old")
        is_directory = now is not None and stat.S_ISDIR(now.st_mode)
        if step.old and step.old.entry.kind == "directory":
            access = step.old.entry.mode, step.old.uid, step.old.gid
            if now is None:
                atomic.make_directory(file, *access)
            elif is_directory and (stat.S_IMODE(now.st_mode), now.st_uid, now.st_gid) != access:
                atomic.set_access(file, *access)
        elif step.old:
            if (kept := files.look(aside)) and not (now and os.path.samestat(kept, now)):
                aside.rename(file)
        elif step.new and step.new.kind == "directory":
            if is_directory and not os.listdir(file):
                file.rmdir()
        elif step.new and (found := plan.look(self._root, step.path)) and step.new.holds_the_same(found.entry):
            file.unlink()

    def _sync(self) -> None:
        for directory in {each for step in self._steps for each in (os.path.dirname(step.path), step.beside)}:
            with files.worded("write", quoted(directory)):
                if self._file(directory).is_dir():
                    atomic.sync(self._file(directory))


def _read(file: Path) -> Iterator[bytes]:
    with open(os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as stream:
        yield from iter(lambda: stream.read(web.PIECE_BYTES), b"")
