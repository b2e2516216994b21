"""Read and write the files of /proc/sys and /sys, which seldom print a value as it was written."""

import os
import re
import stat
from pathlib import Path

from keel.errors import KeelError
from keel.host import notebook

from .change import Change

_TRUTHS = {"Y": ("1", "y", "yes", "on", "true"), "N": ("0", "n", "no", "off", "false")}
_CHOSEN = re.compile(r"(?<!\S)\[([^\s\[\]]+)\](?!\S)")
_RANGES = re.compile(r"[0-9]{1,5}(-[0-9]{1,5})?(,[0-9]{1,5}(-[0-9]{1,5})?)*")


def read(file: Path, name: str) -> str:
    try:
        if not file.stat().st_mode & stat.S_IRUSR:
            message = f"{name} is write-only, so it is an action and no setting. Use the type script for it."
            raise KeelError(reason="KernelValueRefused", message=message)
        return file.read_bytes().decode(errors="replace").strip()
    except OSError as error:
        message = f"Cannot read {name}: {error.strerror}. Check it on the host."
        raise KeelError(reason="KernelValueRefused", message=message) from error


def holds(file: Path, name: str, wanted: str) -> bool:
    live = read(file, name)
    if live.split() == wanted.split():
        return True
    if chosen := _CHOSEN.findall(live):
        return chosen == [wanted]
    if live in _TRUTHS:
        return wanted.lower() in _TRUTHS[live]
    if re.fullmatch(r"0[0-9a-f]+(,[0-9a-f]{8})*", live) and re.fullmatch(r"[0-9a-fA-F][0-9a-fA-F,]*", wanted):
        return int(live.replace(",", ""), 16) == int(wanted.replace(",", ""), 16)  # A mask of CPUs, padded.
    if _RANGES.fullmatch(live) and _RANGES.fullmatch(wanted) and ("-" in live or file.name.endswith("_ports")):
        return _members(live) == _members(wanted)
    # Given only the first numbers of several, the kernel keeps the rest.
    numbers = [_number(word) for word in wanted.split()]
    return bool(numbers) and None not in numbers and numbers == [_number(word) for word in live.split()][: len(numbers)]


def ensure(change: Change, file: Path, name: str, wanted: str) -> None:
    """Write in place if need be, and read back: the kernel may round or cut a value and report no error."""
    want(change, file)
    if holds(file, name, wanted):
        return
    before = read(file, name)
    if change.check:
        change.note(name, before, wanted)
        return
    chosen = _CHOSEN.findall(before)
    notebook.current.keep(_subject(change, file), chosen[0] if len(chosen) == 1 else before)
    refusal = _write(file, wanted)
    if (after := read(file, name)) != before:  # Even a refused write may have set some of several numbers.
        change.note(name, before, after)
    if refusal or not holds(file, name, wanted):
        message = (
            f'The kernel did not take "{wanted}" for {name}{refusal}, and has "{after}". '
            "Check that the value is allowed, and that the setting can be written."
        )
        raise KeelError(reason="KernelValueRefused", message=" ".join(message.split()))


def want(change: Change, file: Path) -> None:
    notebook.current.want(_subject(change, file))


def _subject(change: Change, file: Path) -> str:
    return f"value:/{file.relative_to(change.root)}"


def _write(file: Path, value: str) -> str:
    try:
        descriptor = os.open(file, os.O_WRONLY | os.O_TRUNC)
        try:
            os.write(descriptor, f"{value}\n".encode())  # The kernel takes each write for a whole value.
        finally:
            os.close(descriptor)
    except OSError as error:
        return f" ({error.strerror})"
    return ""


def _number(word: str) -> int | None:
    if not re.fullmatch(r"-?(0[xX][0-9a-fA-F]{1,16}|0[0-7]{0,22}|[1-9][0-9]{0,19})", word):
        return None
    return int(word, 8 if re.match(r"-?0[0-7]", word) else 0)


def _members(ranges: str) -> set[int]:
    ends = [each.split("-") for each in ranges.split(",")]
    return {number for each in ends for number in range(int(each[0]), int(each[-1]) + 1)}
