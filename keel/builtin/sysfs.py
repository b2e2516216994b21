"""Set one value under /sys."""

import os
import re

from keel.builtin.shared.kernel import values
from keel.builtin.shared.kernel.change import Change
from keel.errors import KeelError
from keel.host import paths


def ensure(change: Change, path: str, value: str, config: str | None = None) -> None:
    if not re.fullmatch(r"[^\x00-\x08\x0a-\x1f]+", value := value.strip(" \t\r\n")):
        raise KeelError(reason="InvalidParam", message="value is not one line of text. Give one, as in never.")
    file = paths.resolve(change.root, path)
    if not path.startswith("/sys/") or not file.is_relative_to(change.root / "sys"):
        message = f"path {path!r} does not lead to a place under /sys. Use the type file or sysctl for it."
        raise KeelError(reason="InvalidPath", message=message)
    if not os.path.isfile(file):
        message = f"This kernel has no file {path}. Check its spelling, or load its module first with dependsOn."
        raise KeelError(reason="KernelSettingMissing", message=message)
    live = values.Values(change, config or path)
    live.ensure([values.Setting(file, path, value)])
    live.remember()
