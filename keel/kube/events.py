"""The body of an Event."""

from datetime import UTC, datetime

from keel import terminal
from keel.api.v1 import nodeconfig
from keel.kube.resources import Object

NOTE_BYTES = 1024
"""The API server refuses a longer note."""


def body(
    regarding: Object, *, reason: str, note: str, warning: bool, action: str, component: str, instance: str
) -> Object:
    """`regarding` is a reference to the object. `component` and `instance` say who reports."""
    encoded = terminal.printable(" ".join(note.split())).encode(errors="backslashreplace")
    shown = encoded if len(encoded) <= NOTE_BYTES else encoded[: NOTE_BYTES - 3] + b"..."
    return {
        "metadata": {"generateName": f"{regarding['name'][:50].rstrip('.-')}-"},
        "eventTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        "type": "Warning" if warning else "Normal",
        "reason": reason,
        "action": action,
        "note": shown.decode(errors="ignore"),
        "reportingController": f"{nodeconfig.GROUP}/{component}",
        "reportingInstance": instance[:128],
        "regarding": regarding,
    }
