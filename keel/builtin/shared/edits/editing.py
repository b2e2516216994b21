"""Rewrite a file from its old bytes, again if another program writes it meanwhile."""

import contextlib
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from keel.builtin.shared import files, validation
from keel.errors import KeelError

_ATTEMPTS = 3


class _OvertakenError(Exception):
    """Another program wrote the file after it was read."""


def edit(
    root: Path,
    path: str,
    transform: Callable[[bytes], bytes],
    *,
    create: bool = False,
    removing: bool = False,
    **options: Any,
) -> files.FileResult:
    """Write what `transform` makes of the file's bytes. Links are followed, and the mode is kept unless one is given.

    A missing file is nothing to do when `removing`, empty with `create`, and otherwise an error. The other options are
    those of files.ensure.
    """
    validation.parse(options.get("validate"))
    for _ in range(_ATTEMPTS):
        old = files.read(root, path)
        if old is None and removing:
            return files.FileResult(changed=False)
        if old is None and not create:
            message = f'{path} does not exist. Correct the path, or set create: "true" to make the file.'
            raise KeelError(reason="FileMissing", message=message)
        last_look = functools.partial(_require_unchanged, root, path, old)
        with contextlib.suppress(_OvertakenError):
            new = transform(old or b"")
            return files.ensure(root, path, new, symlink="follow", keep_mode=True, last_look=last_look, **options)
    message = (
        f"Another program wrote {path} during each of {_ATTEMPTS} tries to edit it. Find it, and stop one of them."
    )
    raise KeelError(reason="ConcurrentEdit", message=message)


def _require_unchanged(root: Path, path: str, old: bytes | None) -> None:
    if files.read(root, path) != old:
        raise _OvertakenError
