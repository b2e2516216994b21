"""Structured logs, on stderr."""

import logging
import sys
from typing import Literal

import structlog
from structlog.typing import Processor

from keel import terminal

LogFormat = Literal["text", "json"]


def configure(log_format: LogFormat, *, level: str = "info") -> None:
    """Send every record to stderr as one line, those of libraries too."""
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
