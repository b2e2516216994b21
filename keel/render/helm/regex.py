"""Regular expressions, by RE2: it has Go's syntax, and a search takes time in proportion to the text."""

import re
from collections.abc import Iterator
from typing import Any

import re2

from keel.gotemplate import errors, limits, runes
from keel.gotemplate.errors import ExecError
from keel.gotemplate.limits import Budget

_MOST_MEMORY = 2 << 20
# RE2's own limit covers neither the reading of a pattern, nor the copy of every group that each thread of a search has.
_LONGEST_PATTERN = 32 << 10
_MOST_GROUPS = 100
_STEPS_A_UNICODE_CLASS = 400
_WORK_IN_A_STEP = 1024  # A search may try each instruction on each byte.
_REFERENCE = re.compile(r"\$(?:\$|\{(\w+)\}|(\w+))")
_QUOTED_OR_ESCAPED = re.compile(rb"\\Q.*?(?:\\E|\Z)|\\.", re.DOTALL)


def match(budget: Budget, pattern: bytes, text: bytes) -> bool:
    return _search(budget, _compile(budget, pattern, text), text, 0) is not None


def find(budget: Budget, pattern: bytes, text: bytes) -> bytes:
    found = _search(budget, _compile(budget, pattern, text), text, 0)
    return text[found.start() : found.end()] if found else b""


def replace_all(budget: Budget, pattern: bytes, text: bytes, replacement: bytes) -> bytes:
    compiled, text = _compile(budget, pattern, text), bytes(text)
    budget.scan(4 * len(replacement))
    pieces = list(_pieces(compiled, runes.decode(replacement)))
    output, copied, at = bytearray(), 0, 0
    while at <= len(text) and (found := _search(budget, compiled, text, at)):
        start, end = found.span()
        output += text[copied:start]
        if end > copied or not at:  # An empty match straight after another does not count.
            budget.spend(len(pieces))
            for piece in pieces:
                output += piece if isinstance(piece, bytes) else found[piece] or b""
                limits.check_size(len(output))
        copied, at = end, max(end, at + 1)
        while at < len(text) and text[at] & 0xC0 == 0x80:
            at += 1
    return bytes(output + text[copied:])


def _compile(budget: Budget, pattern: bytes, text: bytes) -> Any:
    if len(pattern) > _LONGEST_PATTERN:
        raise ExecError(f"the regular expression is longer than {_LONGEST_PATTERN >> 10} KiB. Shorten it")
    budget.spend(20 + len(pattern) + _STEPS_A_UNICODE_CLASS * pattern.lower().count(rb"\p"))
    budget.copy(len(text))
    try:
        text.decode()
    except UnicodeDecodeError:  # RE2 and Go treat stray bytes differently.
        raise ExecError("a regular expression cannot search text that is not UTF-8") from None
    options = re2.Options()
    options.max_mem = _MOST_MEMORY
    options.log_errors = False  # RE2 would print the pattern, which may hold a Secret.
    try:
        if rb"\C" in _QUOTED_OR_ESCAPED.findall(pattern):  # Only RE2 has it.
            raise re2.error(rb"invalid escape sequence: \C")
        compiled = re2.compile(bytes(pattern), options)
    except re2.error as error:
        cause = error.args[0] if isinstance(error.args[0], str) else runes.decode(error.args[0])
        raise ExecError(
            f"the regular expression is not valid: {errors.excerpt(cause)}. "
            "Use Go's syntax, which has no lookarounds or backreferences"
        ) from None
    finally:
        re2.purge()  # Its cache would keep 128 programs in the agent.
    if compiled.groups > _MOST_GROUPS:
        raise ExecError(f"the regular expression has more than {_MOST_GROUPS} groups. Write (?:x) for those not used")
    budget.spend(compiled.programsize // 4)
    return compiled


def _search(budget: Budget, compiled: Any, text: bytes, at: int) -> Any:
    budget.spend(5 + compiled.groups + (len(text) - at) * compiled.programsize // _WORK_IN_A_STEP)
    return compiled.search(bytes(text), at)


def _pieces(compiled: Any, replacement: str) -> Iterator[bytes | int]:
    """Yield the replacement's text, and the numbers of the groups in it. For an unknown one, Go would put nothing."""
    groups = {str(number): number for number in range(compiled.groups + 1)}
    groups |= {runes.decode(name): number for name, number in compiled.groupindex.items()}
    copied = 0
    for reference in _REFERENCE.finditer(replacement):
        yield runes.encode(replacement[copied : reference.start()])
        name, copied = reference[1] or reference[2], reference.end()
        if name and name not in groups:
            raise ExecError(
                f"the regular expression has no group {errors.excerpt(reference[0])}. "
                "Write ${1}x for a group that text follows, and $$ for a dollar sign"
            )
        yield groups[name] if name else b"$"
    yield runes.encode(replacement[copied:])
