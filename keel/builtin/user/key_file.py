"""An account's ~/.ssh/authorized_keys. The user controls that path, so it is only ever touched as that user."""

import contextlib
import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from keel.builtin import block
from keel.builtin.shared import files, params
from keel.builtin.shared.edits.lines import Lines
from keel.builtin.shared.report import Report
from keel.builtin.shared.root import HOST
from keel.builtin.user import database
from keel.builtin.user.database import Account
from keel.errors import KeelError
from keel.host import selinux

NAME = ".ssh/authorized_keys"
LABEL = ":ssh_home_t"
_WRITABLE_BY_OTHERS = 0o022


def path_of(account: Account) -> str:
    return os.path.join(account.home, NAME)


def edited(old: bytes | None, config: str, keys: Sequence[str], *, exclusive: bool, path: str) -> bytes | None:
    """Return the file with the config's block, or without it if there are no keys."""
    edit = block.BlockEdit(config.encode(), content=params.as_bytes("\n".join(keys)), present=bool(keys), path=path)
    if keys:
        return edit.apply(b"" if exclusive else old or b"")
    return edit.apply(old) if old and block.spans_of(Lines(old), *block.markers(edit.marker), path) else old


def unmanaged(content: bytes | None) -> list[str]:
    """Return the lines that are in no config's block."""
    found, inside = [], False
    for line in map(os.fsdecode, Lines(content or b"")):
        if line.startswith(("# BEGIN keel ", "# END keel ")):
            inside = line.startswith("# BEGIN")
        elif line.strip() and not inside:
            found.append(line)
    return found


def read(account: Account) -> bytes | None:
    with _as(account):
        return files.read(HOST, path_of(account)) if len(_existing(account)) == 2 else None


def require_writable(account: Account) -> None:
    with _as(account):
        existing = _existing(account)
        for path, found in existing.items():
            if found.st_uid != account.uid:
                raise _not_theirs(account, path)
        if not existing and os.path.exists(account.home) and not os.access(account.home, os.W_OK, effective_ids=True):
            raise _not_theirs(account, account.home)


def write(report: Report, account: Account, content: bytes | None) -> None:
    path = Path(path_of(account))
    with _as(account):
        if not (existing := _existing(account)) and content is not None and not report.check:
            path.parent.mkdir(0o700)
        # The user could not keep another group, such as the root that `chown -R user` leaves.
        group = account.gid if path in existing and existing[path].st_gid != account.gid else None
        report.write(str(path), content, mode=None if path in existing else 0o600, group=group)


def protect(report: Report, account: Account) -> None:
    """Fix the modes and SELinux labels for which sshd would ignore the file."""
    with _as(account):
        for path, found in _existing(account).items():
            if found.st_uid != account.uid:
                continue
            if (mode := stat.S_IMODE(found.st_mode)) & _WRITABLE_BY_OTHERS:
                if not report.check:
                    path.chmod(mode & ~_WRITABLE_BY_OTHERS)
                report.add(f"change the mode of {path} from {mode:04o} to {mode & ~_WRITABLE_BY_OTHERS:04o}\n")
            label = selinux.default_label(path, stat.S_IFMT(found.st_mode))
            if LABEL in label and LABEL not in (old := selinux.label_of(path)):
                if not report.check:
                    selinux.set_label(path, label)
                if old != selinux.label_of(path) or (report.check and old and "nfs_t" not in old):
                    report.add(f"label {path} as {label}\n")


def _existing(account: Account) -> dict[Path, os.stat_result]:
    """Return ~/.ssh and the file, as far as they exist. The home itself may be behind a link, as /home often is."""
    file, existing = Path(path_of(account)), {}
    for path in (file.parent, file):
        try:
            existing[path] = path.lstat()
        except FileNotFoundError:
            break
        if stat.S_ISLNK(existing[path].st_mode):
            message = f"{path} is a symbolic link, and Keel follows none to a user's keys. Remove it on the host."
            raise KeelError(reason="PathIsSymlink", message=message)
    return existing


def _not_theirs(account: Account, path: Path | str) -> KeelError:
    message = f"Keel writes keys as {account.name}, who does not own {path} or cannot use it. Fix its owner and mode."
    return KeelError(reason="PermissionDenied", message=message)


@contextlib.contextmanager
def _as(account: Account) -> Iterator[None]:
    """Have only the account's rights. The real UID stays, so its processes cannot signal or trace this one."""
    with files.explained("use", path_of(account)), contextlib.ExitStack() as back:
        if (uid := os.geteuid()) != account.uid:
            for setter, theirs, ours in (
                (os.setgroups, [account.gid, *database.local_gids_of(account.name)], os.getgroups()),
                (os.setegid, account.gid, os.getegid()),
                (os.seteuid, account.uid, uid),
            ):
                setter(theirs)  # type: ignore[arg-type]
                back.callback(setter, ours)  # type: ignore[arg-type]
        try:
            yield
        except PermissionError as error:
            raise _not_theirs(account, error.filename or path_of(account)) from error
        except KeelError as error:
            if error.reason == "PermissionDenied" and error.__cause__:
                raise _not_theirs(account, path_of(account)) from error
            raise
