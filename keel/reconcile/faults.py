"""A fault, even a bug in Keel, fails the configs concerned and lets the others run."""

from collections.abc import Sequence

import structlog

from keel.errors import KeelError

log = structlog.get_logger()


def explain(error: Exception, keys: Sequence[str]) -> KeelError:
    if isinstance(error, KeelError):
        return error.with_traceback(None)
    log.error("unexpected error", configs=keys, exc_info=error)
    message = f"Keel failed with {type(error).__name__}. Its log has the traceback; please report it."
    return KeelError(reason="InternalError", message=message)
