"""Mounts whose server may never answer. A thread that touches one can be neither timed out nor killed.

So a path is followed into one only after a child process has had an answer from it.
"""

import atexit
import contextlib
import errno
import os
import re
import subprocess
import sys
from pathlib import Path

_PATIENCE_SECONDS = 5
_KINDS = rb"9p|afs|autofs|ceph|cifs|fuse|fuse\.\S+|fuseblk|gfs2|lustre|nfs4?|ocfs2|smb3|virtiofs"
_ANY_REMOTE = re.compile(rb" - (?:%s) " % _KINDS)  # Far quicker, on the hundreds of mounts that a node has.
_REMOTE = re.compile(rb"^(?:\S+ ){4}(\S+) .* - (?:%s) " % _KINDS, re.MULTILINE)
_ASK = "import os, sys; os.statvfs(sys.argv[1])"  # The kernel caches no answer to this.

_answers: dict[str, bool | None] = {}
_unanswered: dict[str, subprocess.Popen[bytes]] = {}


class NoAnswerError(OSError):
    pass


def refresh() -> None:
    """Find the remote mounts, and forget their answers. A process that never calls this asks none."""
    _answers.clear()
    with contextlib.suppress(OSError):
        table = Path("/proc/self/mountinfo").read_bytes()
        for point in _REMOTE.findall(table) if _ANY_REMOTE.search(table) else ():
            _answers[os.fsdecode(point.decode("unicode_escape").encode("latin-1"))] = None


def is_point(directory: Path) -> bool:
    """Tell whether something is mounted here. A bind mount shows only in the table, which a root may lack."""
    with contextlib.suppress(OSError):
        name = re.sub(rb"[ \t\n\\]", lambda match: b"\\%03o" % match[0][0], os.fsencode(os.path.realpath(directory)))
        if any(line.split(b" ")[4:5] == [name] for line in Path("/proc/self/mountinfo").read_bytes().split(b"\n")):
            return True
    return os.path.ismount(directory)


def any_remote() -> bool:
    return bool(_answers)


def require_answer(path: str) -> None:
    """Raise NoAnswerError if the path is the mount point of a file system that does not answer."""
    answer = _answers.get(path, True)
    if answer is None:
        answer = _answers[path] = _ask(path)
    if not answer:
        raise NoAnswerError(errno.ETIMEDOUT, "Its mount does not answer", path)


def _ask(point: str) -> bool:
    if point in _unanswered and _unanswered[point].poll() is None:
        return False
    _unanswered.pop(point, None)
    nowhere = subprocess.DEVNULL
    child = subprocess.Popen([sys.executable, "-ISc", _ASK, point], stdin=nowhere, stdout=nowhere, stderr=nowhere)
    try:
        child.wait(_PATIENCE_SECONDS)
    except subprocess.TimeoutExpired:  # It stays, and ends when the mount answers again.
        _unanswered[point] = child
        atexit.register(child.kill)
    return point not in _unanswered
