"""The type sysfs: set one value under /sys."""

import os
import re

from keel.builtin.shared import params
from keel.builtin.shared.kernel import values
from keel.builtin.shared.report import Report
from keel.errors import KeelError
from keel.host import paths


def ensure(report: Report, path: str, value: str, config: str | None = None) -> None:
    if not re.fullmatch(r"[^\x00-\x08\x0a-\x1f]+", value := value.strip(" \t\r\n")):
        raise params.invalid("value is not one line of text. Give one, as in never.")
    file = paths.resolve(report.root, path)
    if not path.startswith("/sys/") or not file.is_relative_to(report.root / "sys"):
        message = f"path {path!r} does not lead to a place under /sys. Use the type file or sysctl for it."
        raise KeelError(reason="InvalidPath", message=message)
    if not os.path.isfile(file):
        message = f"This kernel has no file {path}. Check its spelling, or load its module first with dependsOn."
        raise KeelError(reason="KernelSettingMissing", message=message)
    live = values.Values(report, config or path)
    live.ensure([values.Setting(file, path, value)])
    live.remember()


revert = values.revert
