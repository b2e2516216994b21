"""Text that is safe to show. Every message, log line and diff passes through here on its way out."""

import re

# Control characters but tab and newline, those that reorder or break a line, and bytes that were not UTF-8.
_OBEYED = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out what a terminal would obey, or hide."""
    return _OBEYED.sub(lambda match: ascii(match[0])[1:-1], text)
