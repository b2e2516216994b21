"""What would keep an account's keys from working, and is not this type's to change."""

import os
import re
import stat
import time
from collections.abc import Iterator
from pathlib import Path

from keel.builtin.user import database, key_file
from keel.builtin.user.database import Account
from keel.host import selinux


def obstacles(account: Account, *, exclusive: bool) -> Iterator[str]:
    name, file = account.name, Path(key_file.path_of(account))
    password, expiry = database.password_and_expiry(name)
    if password.startswith("!") and _sshd_setting("UsePAM").lower() != "yes":
        yield f"{name} is locked, so sshd without PAM refuses its keys. To allow them, run usermod -p '*' {name}."
    if expiry.isdigit() and 0 < int(expiry) * 86400 < time.time():
        yield f"The account {name} has expired, so its keys do not work. To renew it, run usermod -e '' {name}."
    if os.path.basename(account.shell) in ("nologin", "false"):
        yield f"{name} has the shell {account.shell}, so its keys can run no command. Set shell if they should."
    if os.path.isdir(account.home) and _is_open(os.stat(account.home), account):
        yield f"Others can write to {account.home}, so sshd ignores the keys of {name}. Fix its owner and mode."
    if (used := _sshd_setting("AuthorizedKeysFile")) and not {key_file.NAME, f"%h/{key_file.NAME}"} & set(used.split()):
        yield f"sshd does not read {file}. Add {key_file.NAME} to its AuthorizedKeysFile."
    if exclusive and (not used or f"{key_file.NAME}2" in used) and os.path.lexists(f"{file}2"):
        yield f"sshd also reads {file}2, which exclusive leaves alone. Remove it."
    if (label := selinux.default_label(file, stat.S_IFREG)) and key_file.LABEL not in label:
        yield f"SELinux may keep sshd from reading {file}. Give {file.parent} the type ssh_home_t with semanage."


def _is_open(home: os.stat_result, account: Account) -> bool:
    by_a_group = home.st_mode & stat.S_IWGRP and home.st_gid != account.gid  # Debian allows the user's own.
    return bool(home.st_uid not in (0, account.uid) or home.st_mode & stat.S_IWOTH or by_a_group)


def _sshd_setting(keyword: str) -> str:
    """Return the first value outside a Match block. sshd -T would need host keys, and a /run that a chroot lacks."""
    for directory in map(Path, ("/etc/ssh", "/usr/etc/ssh")):
        for path in (*sorted(directory.glob("sshd_config.d/*.conf")), directory / "sshd_config"):
            for line in database.lines_of([path]):
                if re.match(r"(?i)\s*match\s", line):
                    break
                if found := re.match(rf"(?i)\s*{keyword}[\s=]+([^#]*)", line):
                    return found[1].replace('"', "").strip()
    return ""
