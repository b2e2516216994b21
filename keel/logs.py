"""Structured logs, on stderr."""

import logging
import sys
from collections.abc import Callable
from typing import Any, Literal

from keel import terminal

LogFormat = Literal["text", "json"]

_put_off: list[Callable[[], None]] = []


class _Logger:
    """structlog's logger, imported for the first record: that takes a fifth of a `keel apply` that logs nothing."""

    def __getattr__(self, method: str) -> Any:
        import structlog

        _catch_up()
        return getattr(structlog.get_logger(), method)


class _FirstRecordHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _catch_up()
        for handler in logging.root.handlers:
            if handler is not self:
                handler.handle(record)


logger = _Logger()


def configure_when_needed(log_format: LogFormat, *, level: str) -> None:
    """As `configure`, for a short command. The code that it runs must log through `logger`."""
    _put_off[:] = [lambda: configure(log_format, level=level)]
    logging.basicConfig(handlers=[_FirstRecordHandler()], level=logging.WARNING, force=True)
    if "structlog" in sys.modules:  # There is nothing left to save, and its importer may log without `logger`.
        _catch_up()


def _catch_up() -> None:
    for configuration in _put_off[:]:
        configuration()


def configure(log_format: LogFormat, *, level: str = "info") -> None:
    """Send every record to stderr as one line, those of libraries too."""
    import structlog
    from structlog.typing import Processor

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
    logging.root.handlers = [handler]  # A new list, since a record may be on its way through the old one.
    logging.root.setLevel(logging.WARNING)
    _put_off.clear()
