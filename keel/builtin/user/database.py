"""The host's accounts, from inside it. Only the host's own programs change them."""

import contextlib
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from keel import terminal
from keel.builtin.shared import accounts
from keel.errors import KeelError
from keel.host import output

NO_PASSWORD = "*"
_NOBODY = 65534
_NOT_FOUND = 2  # Of getent.
_IN_USE = 8  # Of usermod and userdel.


class Account(NamedTuple):
    name: str
    uid: int
    gid: int
    comment: str
    home: str
    shell: str


class Group(NamedTuple):
    name: str
    gid: int
    members: list[str]

    def has(self, account: Account) -> bool:
        return account.name in self.members or account.gid == self.gid


def account(key: str | int) -> Account | None:
    if not (fields := _entry("passwd", str(key), 7)):
        return None
    return Account(fields[0], int(fields[2]), int(fields[3]), *fields[4:7])


def group(key: str | int) -> Group | None:
    fields = _entry("group", str(key), 4)
    return Group(fields[0], int(fields[2]), fields[3].split(",")) if fields else None


def local_groups_of(name: str) -> list[str]:
    return [fields[0] for fields in _rows(["/etc/group"], 4) if name in fields[3].split(",")]


def local_gids_of(name: str) -> list[int]:
    rows = _rows(["/etc/group"], 4)
    return [int(fields[2]) for fields in rows if name in fields[3].split(",") and fields[2].isdecimal()]


def password_and_expiry(name: str) -> tuple[str, str]:
    """Return the hash, and the day since 1970 on which the account ends, which is empty if it never does."""
    rows = (fields for fields in _rows(["/etc/shadow"], 8) if fields[0] == name)
    return next(((fields[1], fields[7]) for fields in rows), (NO_PASSWORD, ""))


def is_system(uid: int) -> bool:
    first = _setting(("/etc/login.defs", "/usr/etc/login.defs"), r"UID_MIN\s+(\d+)") or 1000
    return uid in (0, _NOBODY) or uid < int(first)


def default_home(name: str) -> str:
    return os.path.join(_setting(("/etc/default/useradd", "/usr/etc/default/useradd"), r"HOME=(/\S*)") or "/home", name)


def require(program: str) -> None:
    if not shutil.which(program):
        message = f"The host has no {program}. Install the package passwd, shadow-utils or shadow in an earlier step."
        raise KeelError(reason="HostCommandMissing", message=message)


def change(program: str, *arguments: str | int, stdin: str = "") -> None:
    require(program)
    done = _run([program, *map(str, arguments)], stdin)
    if done.returncode == _IN_USE and program in ("usermod", "userdel"):
        message = f"{_said(done)}. End that user's sessions and services; Keel tries again."
        raise KeelError(reason="AccountInUse", message=message)
    if done.returncode:
        raise failure(_said(done))


def failure(fault: str) -> KeelError:
    return KeelError(reason="AccountChangeFailed", message=f"{fault}. Fix that on the host.")


def lines_of(paths: Iterable[str | Path]) -> Iterator[str]:
    """Yield the lines of those files that can be read."""
    for path in paths:
        with contextlib.suppress(OSError):
            yield from os.fsdecode(Path(path).read_bytes()).split("\n")


def _entry(table: str, key: str, size: int) -> list[str] | None:
    """Look up a name or a number. The host's getent also knows a directory's accounts, as from LDAP."""
    if not shutil.which("getent"):
        column = 2 if key.isdigit() else 0
        return next((fields for fields in _rows(accounts.sources(table), size) if fields[column] == key), None)
    done = _run(["getent", table, key])
    if done.returncode == _NOT_FOUND:
        return None
    if done.returncode or len(fields := done.stdout.partition("\n")[0].split(":")) < size:
        raise failure(f"The host's {table} entry for {key} cannot be read: {_said(done)}")
    return fields


def _rows(paths: Iterable[str], size: int) -> Iterator[list[str]]:
    return (fields for line in lines_of(paths) if len(fields := line.split(":")) >= size)


def _setting(paths: Iterable[str], pattern: str) -> str | None:
    return next((found[1] for line in lines_of(paths) if (found := re.match(pattern, line.strip()))), None)


def _run(argv: list[str], stdin: str = "") -> subprocess.CompletedProcess[str]:
    environment = {**os.environ, "LC_ALL": "C"}
    try:
        return subprocess.run(
            argv, input=stdin, capture_output=True, errors="surrogateescape", env=environment, check=False
        )
    except OSError as error:
        raise failure(f"{argv[0]} cannot be run: {error.strerror}") from error


def _said(done: subprocess.CompletedProcess[str]) -> str:
    said = output.abridged(" ".join(done.stderr.split()), 240).rstrip(".")
    return terminal.printable(said) or f"{done.args[0]} exited with {done.returncode}"
