"""Compare what a config asks for with the host, and refuse what cannot be done before anything is changed."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass

from keel.builtin.shared import params
from keel.builtin.user import database
from keel.builtin.user.database import Account, Group
from keel.errors import KeelError

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]{0,31}")
_GROUP = re.compile(r"\w[\w.@ -]{0,255}")
_PATH = re.compile(r"/[^:\x00-\x1f\x7f]*")
NO_HOME = ("/nonexistent", "/dev/null")
_NO_UID = (65535, 2**32 - 1)  # Each is -1 to some system call.


@dataclass(frozen=True)
class Wanted:
    config: str
    name: str
    uid: int | None
    system: bool
    groups: Sequence[str]
    shell: str
    home: str
    keys: Sequence[str]
    exclusive: bool
    present: bool

    @property
    def needs_home(self) -> bool:
        return bool(self.keys) or self.home not in ("", *NO_HOME)

    def validate(self) -> None:
        """The role has these rules too, but another role may use the module."""
        if not _NAME.fullmatch(self.name):
            raise params.invalid("user_name must be up to 32 letters, digits, dots, hyphens and underscores.")
        if self.uid is not None and (self.uid in _NO_UID or not 0 <= self.uid < 2**32):
            raise params.invalid(f"uid cannot be {self.uid}. Choose another, or leave it out.")
        if not all(map(_GROUP.fullmatch, self.groups)):
            raise params.invalid("groups holds what is no group's name. Give one a line.")
        if not all(_PATH.fullmatch(path) for path in (self.shell, self.home) if path):
            raise params.invalid("shell and home must be absolute paths, with no colon.")
        if self.exclusive and not self.keys:
            raise params.invalid("exclusive with no key would lock the user out. Give authorized_keys, or remove it.")


def require_same_uid(wanted: Wanted, found: Account) -> None:
    if wanted.uid not in (None, found.uid):
        fault = f"{found.name} has the UID {found.uid} on this host, not {wanted.uid}, and Keel never changes one"
        raise KeelError(reason="AccountConflict", message=f"{fault}. Remove uid, or change the account by hand.")


def require_removable(found: Account) -> None:
    if database.is_system(found.uid):
        message = f"{found.name} is a system account (UID {found.uid}), which Keel never removes. Remove it by hand."
        raise KeelError(reason="AccountConflict", message=message)
    database.require("userdel")


def require_shell(shell: str) -> None:
    if shell and not (os.path.isfile(shell) and os.access(shell, os.X_OK)):
        message = f"The host has no shell {shell}, so nobody could log in. Install it first, or choose another."
        raise KeelError(reason="HostCommandMissing", message=message)


def require_usable_home(name: str, home: str) -> None:
    if not home.startswith("/") or home in NO_HOME or (os.path.lexists(home) and not os.path.isdir(home)):
        raise KeelError(reason="InvalidPath", message=f"The home of {name}, {home!r}, is no directory. Set home.")


def groups_to_join(wanted: Wanted, found: Account | None) -> list[Group]:
    groups = {}
    for name in wanted.groups:
        if group := database.group(name):
            groups[group.name] = group
        elif found or name != wanted.name:  # useradd makes that one.
            message = f"The host has no group {name!r}. Create it in an earlier step, or take it out of groups."
            raise KeelError(reason="UnknownAccount", message=message)
    return [each for each in groups.values() if not (each.has(found) if found else each.name == wanted.name)]


def uid_of_new(wanted: Wanted, home: str) -> int | None:
    """Return None to let useradd choose. An account that comes back gets the UID of the home that it left."""
    if wanted.uid is not None and (holder := database.account(wanted.uid)):
        message = f"The UID {wanted.uid} belongs to {holder.name} on this host. Choose another uid, or leave it out."
        raise KeelError(reason="AccountConflict", message=message)
    owner = os.stat(home).st_uid if os.path.isdir(home) else None
    if wanted.uid is None and owner and os.path.basename(home) == wanted.name and not database.account(owner):
        return owner
    if wanted.keys and owner not in (None, wanted.uid):
        fault = f"{home} exists and belongs to the UID {owner}, so {wanted.name} could not keep keys there"
        raise KeelError(reason="AccountConflict", message=f"{fault}. Move it away, or set another home.")
    return wanted.uid


def shell_of_new(wanted: Wanted) -> str:
    """Return nothing for useradd's default."""
    if wanted.shell or wanted.keys or not wanted.system:
        return wanted.shell
    return shutil.which("nologin") or "/bin/false"
