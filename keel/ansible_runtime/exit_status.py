"""End a job as the interpreter would end a program, but keep the process."""

import sys
import traceback
from collections.abc import Callable
from typing import Any


def of(job: Callable[[Any], int | None], argument: object) -> int:
    """Run the job. A message or a traceback that it ends with goes to standard error."""
    status: object
    try:
        status = job(argument)
    except SystemExit as stop:
        status = stop.code
    except BaseException:
        status = traceback.format_exc()
    if not isinstance(status, int | None):
        sys.stderr.write(f"{status}\n")
        status = 1
    return (status or 0) & 0xFF
