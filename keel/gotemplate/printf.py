"""Go's Sprint, Sprintln and Sprintf. As in Go, a bad format is reported in the output."""

import re
from collections.abc import Sequence

from keel.gotemplate import runes, values
from keel.gotemplate.limits import Budget
from keel.gotemplate.numerals import Style
from keel.gotemplate.printer import Printer
from keel.gotemplate.values import Value

_PLAIN = Style()
_FLAGS = re.compile(r"[-+# 0]*")
_DIGITS = re.compile(r"[0-9]*")
_MAX_NUMBER = 1_000_000  # Go's own bound on widths, precisions and argument indexes.


def sprint(budget: Budget, *arguments: Value) -> bytes:
    printer = Printer(budget)
    for index, argument in enumerate(arguments):
        if index and not isinstance(argument, bytes) and not isinstance(arguments[index - 1], bytes):
            printer.write(b" ")
        printer.value(argument, "v", _PLAIN)
    return bytes(printer.output)


def sprintln(budget: Budget, *arguments: Value) -> bytes:
    printer = Printer(budget)
    for index, argument in enumerate(arguments):
        if index:
            printer.write(b" ")
        printer.value(argument, "v", _PLAIN)
    printer.write(b"\n")
    return bytes(printer.output)


def sprintf(budget: Budget, layout: bytes, *arguments: Value) -> bytes:
    budget.scan(len(layout))
    return _Formatter(budget, runes.decode(layout), arguments).run()


class _Formatter:
    def __init__(self, budget: Budget, layout: str, arguments: Sequence[Value]) -> None:
        self._budget = budget
        self._printer = Printer(budget)
        self._layout = layout
        self._position = 0
        self._arguments = arguments
        self._next_argument = 0
        self._reordered = False
        self._bad_index = False

    def run(self) -> bytes:
        while (percent := self._layout.find("%", self._position)) >= 0:
            self._printer.write(runes.encode(self._layout[self._position : percent]))
            self._position = percent + 1
            self._budget.spend(5)
            self._directive()
        self._printer.write(runes.encode(self._layout[self._position :]))
        if not self._reordered and (unused := self._arguments[self._next_argument :]):
            for index, argument in enumerate(unused):
                self._printer.write((b", " if index else b"%!(EXTRA ") + values.type_name(argument).encode())
                if argument is not None:
                    self._printer.write(b"=")
                    self._printer.value(argument, "v", _PLAIN)
            self._printer.write(b")")
        return bytes(self._printer.output)

    def _directive(self) -> None:
        style = self._style()
        if self._position >= len(self._layout):
            self._printer.write(b"%!(NOVERB)")
            return
        verb = self._layout[self._position]
        verb = "\ufffd" if runes.is_stray_byte(verb) else verb
        self._position += 1
        if verb == "%":
            self._printer.write(b"%")
        elif self._bad_index or self._next_argument >= len(self._arguments):
            self._printer.write(f"%!{verb}({'BADINDEX' if self._bad_index else 'MISSING'})".encode())
        else:
            if verb in "vw":
                style.go_syntax, style.field_names, style.sharp, style.plus = style.sharp, style.plus, False, False
            self._printer.value(self._arguments[self._next_argument], verb, style)
            self._next_argument += 1

    def _style(self) -> Style:
        self._bad_index = False
        flags = self._read(_FLAGS)
        style = Style(plus="+" in flags, minus="-" in flags, sharp="#" in flags, space=" " in flags, zero="0" in flags)
        indexed = self._argument_index()
        if self._skip("*"):
            indexed = False
            if (width := self._number_argument()) is None:
                self._printer.write(b"%!(BADWIDTH)")
            else:
                style.width, style.minus = abs(width), style.minus or width < 0
        elif (width := self._number()) is not None:
            style.width = width
            self._bad_index |= indexed
        if self._position + 1 < len(self._layout) and self._skip("."):
            self._bad_index |= indexed
            indexed = self._argument_index()
            if not self._skip("*"):
                style.precision = self._number() or 0
            elif (precision := self._number_argument()) is None or precision < 0:
                indexed = False
                self._printer.write(b"%!(BADPREC)")
            else:
                indexed, style.precision = False, precision
        if not indexed:
            self._argument_index()
        return style

    def _read(self, pattern: re.Pattern[str]) -> str:
        text = match[0] if (match := pattern.match(self._layout, self._position)) else ""
        self._position += len(text)
        return text

    def _skip(self, character: str) -> bool:
        found = self._layout.startswith(character, self._position)
        self._position += found
        return found

    def _number(self) -> int | None:
        if not (digits := self._read(_DIGITS)):
            return None
        if (number := _bounded(digits)) is None:
            self._position = len(self._layout)  # Go gives up on the rest of the format.
        return number

    def _number_argument(self) -> int | None:
        if self._next_argument >= len(self._arguments):
            return None
        argument = self._arguments[self._next_argument]
        self._next_argument += 1
        if isinstance(argument, bool) or not isinstance(argument, int) or abs(argument) > _MAX_NUMBER:
            return None
        return argument

    def _argument_index(self) -> bool:
        """Move to the argument that an [n] here names. Return whether there was a well-formed one."""
        if not self._skip("["):
            return False
        self._reordered = True
        number = None
        end = self._layout.find("]", self._position)
        if end < 0:
            self._budget.copy(len(self._layout) - self._position)
        elif len(self._layout) - self._position >= 2:
            digits = self._layout[self._position : end]
            number = _bounded(digits) if digits.isascii() and digits.isdigit() else None
            self._position = end + 1
        if number is not None and 1 <= number <= len(self._arguments):
            self._next_argument = number - 1
        else:
            self._bad_index = True
        return number is not None


def _bounded(digits: str) -> int | None:
    """Return the number, or None past Go's bound. Go checks before each digit, so the last one may pass it."""
    digits = digits.lstrip("0") or "0"
    return int(digits) if len(digits) <= 8 and int(digits) // 10 <= _MAX_NUMBER else None
