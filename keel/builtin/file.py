"""The type file: keep a file's content, mode and owner, or keep it away. The agent reverts it, from its own copy.

A write goes to a temporary file beside the target, which gets the old file's owner and extended attributes, is synced
and renamed; then the directory is synced. A failure leaves no temporary file or new parent, and the next run removes
what a killed one left. A mode alone is changed in place. Binary content, or that over 256 KiB or 10,000 lines, gets a
diff of one line.
"""

import base64
import binascii
from pathlib import Path
from typing import Any

from keel.builtin.shared import accounts, files, one_file, params
from keel.builtin.shared.report import Report


def ensure(
    report: Report, *, path: str, content: str, encoding: str | None, mode: object, state: str, **options: Any
) -> None:
    """Bring the file to its state. The options are those of files.ensure."""

    def converge(host: Path, /, *, check: bool, diff: bool) -> files.FileResult:
        wanted = _decode(params.as_bytes(content), encoding) if state == "present" else None
        modes: dict[str, Any] = {"mode": files.parse_mode(mode), "default_mode": report.default_mode}
        return files.ensure(host, path, wanted, check=check, diff=diff, **modes, **options)

    one_file.ensure(report, path, converge, reads=accounts.sources_for(options["owner"], options["group"]))


def _decode(content: bytes, encoding: str | None) -> bytes:
    try:
        return base64.b64decode(b"".join(content.split()), validate=True) if encoding else content
    except binascii.Error:
        raise params.invalid("content is not base64. Encode it with the base64 command, or remove encoding.") from None
