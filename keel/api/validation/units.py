"""systemd unit names."""

import re

from keel.api.validation import wording
from keel.errors import InputError

TYPES = ("service", "socket", "target", "device", "mount", "automount", "swap", "timer", "path", "slice", "scope")
_SUFFIXES = tuple(f".{each}" for each in TYPES)
_FORBIDDEN = re.compile(r"[^A-Za-z0-9:_.\\@-]")
LONGEST = 255


class InvalidUnitError(InputError):
    def __init__(self, name: str, fault: str) -> None:
        super().__init__(
            reason="InvalidUnit",
            message=f"{wording.quote(name)} is not a unit name: {fault}. Name one unit, such as containerd.service.",
        )


def normalize(name: str) -> str:
    """Return the full name of the one unit that systemctl would take `name` for."""
    unit = name if name.endswith(_SUFFIXES) else f"{name}.service"
    if fault := _fault(name, unit):
        raise InvalidUnitError(name, fault)
    return unit


def escape_path(path: str) -> str:
    """Return what `systemd-escape --path` does: the name of a path's mount or device unit, without its suffix."""
    text = "/".join(filter(None, path.split("/"))).encode(errors="surrogateescape")
    escaped = re.sub(rb"^\.|[^A-Za-z0-9:_./]", lambda sign: b"\\x%02x" % sign[0][0], text)
    return escaped.decode().replace("/", "-") or "-"


def _fault(name: str, unit: str) -> str | None:
    prefix, at, instance = unit.rpartition(".")[0].partition("@")
    faults = [
        (not name, "it is empty"),
        (name.startswith("-"), "it looks like an option"),
        ("/" in name, "it looks like a path"),
        (any(each in name for each in "*?["), "it is a pattern"),
        (not prefix, f"nothing comes before the {at or 'dot'}"),
        (at and not instance, "it is a template, with no instance after the @"),
        (len(unit) > LONGEST, f"it is longer than {LONGEST} characters"),
    ]
    if fault := next((text for found, text in faults if found), None):
        return fault
    forbidden = _FORBIDDEN.search(name)
    return f"it holds {wording.quote(forbidden[0])}" if forbidden else None
