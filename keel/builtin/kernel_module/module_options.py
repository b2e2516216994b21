"""A module's options: as the user writes them, and as the loaded module has them."""

import os
import re
import stat
from collections.abc import Callable
from pathlib import Path

from keel.builtin.kernel_module import boot, modprobe, programs
from keel.builtin.shared import params, records
from keel.builtin.shared.kernel import spelling, values
from keel.builtin.shared.report import Report
from keel.host import paths
from keel.state import revert_notes

_OPTION = re.compile(r'(\w[\w.-]*)(?:=("[^"\\\x00-\x1f]*"|[^"\\\x00-\x20]*))?(?:\s+|\Z)', re.ASCII)
_NUMBERS = re.compile(r"byte|u?(short|int|long)|ullong|hexint")
_OF_EVERY_MODULE = ("dyndbg", "async_probe")


def one_line(options: str) -> str:
    if _OPTION.sub("", options.strip()):
        raise params.invalid('options is not a list of name=value. Write it as in max_part=8 label="a b".')
    return " ".join(match[0].strip() for match in _OPTION.finditer(options))


def parse(options: str) -> dict[str, str]:
    """A name alone turns a flag on."""
    matches = _OPTION.finditer(options)
    return {modprobe.canonical(each[1]): "1" if each[2] is None else each[2].strip('"') for each in matches}


def require_types(report: Report, name: str, wanted: dict[str, str]) -> None:
    """A value that the module cannot read would keep it from loading at the next boot."""
    for option, kind in modprobe.option_types(report.root, name).items():
        if (value := wanted.get(option)) is None:
            continue
        if _NUMBERS.fullmatch(kind) and (spelling.number(value) is None or (kind[0] in "ubh" and value[0] == "-")):
            fault = f"a number of the type {kind}"
        elif kind in ("bool", "invbool") and not re.match(r"[01ynYNtfTF]|[oO][nNfF]", value):
            fault = "1 or 0"
        else:
            continue
        raise params.invalid(f"The option {option} of {name} takes {fault}. Give it that.")


def shown(report: Report, name: str, wanted: dict[str, str]) -> list[values.Setting]:
    """Return those that the loaded module shows."""
    found = []
    for option, value in wanted.items():
        file = paths.resolve(report.root, f"/sys/module/{name}/parameters/{option}")
        if os.path.isfile(file) and file.stat().st_mode & stat.S_IRUSR:
            found.append(values.Setting(file, f"{name}.{option}", value))
        elif not file.exists() and _is_unknown(report, name, option):
            report.warn(f"{name} has no option {option} that modinfo lists, and the kernel ignores an unknown one.")
        else:
            report.warn(
                f"{name} does not show its option {option}, so Keel cannot check it. It counts when the module loads."
            )
    return found


def on_command_line(root: Path, name: str) -> dict[str, str]:
    given = parse(paths.read_text(root, "/proc/cmdline") or "")
    return {key.removeprefix(f"{name}."): value for key, value in given.items() if key.startswith(f"{name}.")}


def _is_unknown(report: Report, name: str, option: str) -> bool:
    if option in _OF_EVERY_MODULE or not (modprobe.can_be_run(report.root) and programs.find(report.root, "modinfo")):
        return False
    listed = modprobe.documented_options(report.root, name)
    return bool(listed) and option not in listed


class Pending:
    """Options that wait for the module's next load. It may then show them its own way, as nbd shows 8 as 15."""

    def __init__(self, report: Report, config: str, name: str, line: str) -> None:
        self._report = report
        self._record = "kernel", f"options-{revert_notes.digest(config)}"
        self._options = revert_notes.digest(f"{name} {line}")
        self._directory = paths.resolve(report.root, f"/sys/module/{name}")

    def were_loaded(self, unless_noted: Callable[[], bool]) -> bool:
        noted = records.load(self._report.root, *self._record) or {}
        return noted.get("load") != self._load() if noted.get("options") == self._options else unless_noted()

    def note(self, *, loaded: bool) -> None:
        """Record the options, once every file from which the module can load has them."""
        if not self._report.check:
            records.save(self._report.root, *self._record, options=self._options, load="" if loaded else self._load())

    def end(self) -> None:
        if not self._report.check:
            records.drop(self._report.root, *self._record)

    def _load(self) -> str:
        """Each load makes a new directory."""
        return f"{boot.identity(self._report.root)} {self._directory.stat().st_ino}"
