"""Structured logs, on stderr."""

import importlib
import logging
import sys
from typing import TYPE_CHECKING, Literal

from keel import deferring, terminal

if TYPE_CHECKING:
    from structlog.typing import Processor

LogFormat = Literal["text", "json"]


def _import_structlog() -> None:
    """Hide rich meanwhile. structlog would load 6 MiB of it, for coloured tracebacks that Keel never prints."""
    if "rich" in sys.modules:
        return
    logging.logAsyncioTasks = False  # type: ignore[attr-defined]  # From Python 3.12, each record would ask asyncio.
    # asyncio is another 1.5 MiB, for the methods that coroutines log with.
    with deferring.absent("rich"), deferring.deferred("asyncio"):
        importlib.import_module("structlog")


_import_structlog()


def configure(log_format: LogFormat, *, level: str = "info") -> None:
    """Send every record to stderr as one line, those of libraries too."""
    import structlog

    stamp: list[Processor] = [structlog.processors.add_log_level, structlog.processors.TimeStamper(fmt="iso")]
    render: list[Processor] = [
        structlog.processors.format_exc_info,
        structlog.processors.JSONRenderer()
        if log_format == "json"
        else structlog.processors.LogfmtRenderer(key_order=["timestamp", "level", "event"], bool_as_flag=False),
        lambda _logger, _method, line: terminal.printable(str(line)),
    ]
    structlog.configure(
        processors=[*stamp, *render],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: structlog.WriteLogger(sys.stderr),
    )
    formatter = structlog.stdlib.ProcessorFormatter
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(formatter(foreign_pre_chain=stamp, processors=[formatter.remove_processors_meta, *render]))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
