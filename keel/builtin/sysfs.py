"""The type sysfs: set one value under /sys, in one file or in all that a pattern matches."""

import errno
import os
import re
from pathlib import Path

from keel.builtin.shared import params
from keel.builtin.shared.kernel import patterns, values
from keel.builtin.shared.report import Report
from keel.errors import KeelError
from keel.host import paths


def ensure(report: Report, path: str, value: str, config: str | None = None) -> None:
    if not re.fullmatch(r"[^\x00-\x08\x0a-\x1f]+", value := value.strip(" \t\r\n")):
        raise params.invalid("value is not one line of text. Give one, as in never.")
    is_pattern = not os.path.isfile(_locate(report.root, path))
    # Several names can lead to one file, as the CPUs of one cpufreq policy do.
    found: dict[Path, str] = {}
    for name in patterns.expand(report.root, path) if is_pattern else [path]:
        if not (_is_offline(file := _locate(report.root, name)) and is_pattern):
            found.setdefault(file, name)
    if not found:
        message = f"This kernel has no file {path}. Check its spelling, or load its module first with dependsOn."
        raise KeelError(reason="KernelSettingMissing", message=message)
    live = values.Values(report, config or path)
    live.ensure([values.Setting(file, name, value, matched=is_pattern) for file, name in found.items()])
    live.remember()


revert = values.revert


def _locate(root: Path, path: str) -> Path:
    file = paths.resolve(root, path)
    if not path.startswith("/sys/") or not file.is_relative_to(root / "sys"):
        message = f"path {path!r} does not lead to a file under /sys. Use the type file or sysctl for it."
        raise KeelError(reason="InvalidPath", message=message)
    return file


def _is_offline(file: Path) -> bool:
    """A CPU that is offline, as with SMT turned off, keeps its cpufreq files, which can be neither read nor set."""
    try:
        if "cpufreq" in file.parts:
            file.read_bytes()
    except OSError as error:
        return error.errno == errno.EBUSY
    return False
