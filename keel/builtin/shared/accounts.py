"""Users and groups, from the host's own files. The C library would answer from the image's name services."""

import os
import re
from pathlib import Path

from keel.errors import KeelError
from keel.host import paths

_NO_ID = 2**32 - 1  # To chown, it means "leave it".


def ids(root: Path, owner: str | int | None, group: str | int | None = None) -> tuple[int | None, int | None]:
    return _identify(root, owner, "user", "passwd"), _identify(root, group, "group", "group")


def sources(table: str) -> list[str]:
    # Image-based hosts, such as Fedora CoreOS and Flatcar, keep their system accounts under /usr.
    return [f"{directory}/{table}" for directory in ("/etc", "/usr/lib", "/usr/share/baselayout")]


def sources_for(owner: object, group: object) -> list[str]:
    """Return the files that `ids` may read for these."""
    return [path for table, given in (("passwd", owner), ("group", group)) if given for path in sources(table)]


def _identify(root: Path, given: str | int | None, kind: str, table: str) -> int | None:
    if given is None or given == "":
        return None
    name = os.fsencode(str(given))
    number = name if name.isdigit() else _look_up(root, name, table)
    if re.fullmatch(rb"\d{1,10}", number) and int(number) < _NO_ID:
        return int(number)
    message = f"The host's /etc/{table} has no {kind} {str(given)!r}. Create the {kind} first, or give its number."
    raise KeelError(reason="UnknownAccount", message=message)


def _look_up(root: Path, name: bytes, table: str) -> bytes:
    for path in sources(table):
        file = paths.resolve(root, path)
        for line in file.read_bytes().splitlines() if file.is_file() else ():
            if len(fields := line.split(b":")) > 2 and fields[0] == name:
                return fields[2]
    return b""
