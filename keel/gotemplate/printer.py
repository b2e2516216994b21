"""Prints one value under one verb, as Go's fmt does."""

import dataclasses

from keel.gotemplate import escapes, limits, numerals, runes, values
from keel.gotemplate.errors import ExecError
from keel.gotemplate.numerals import Style
from keel.gotemplate.values import Byte, Function, Map, Slice, Struct, Value

_STRING_VERBS = "vsqxX"


class Printer:
    def __init__(self, budget: limits.Budget) -> None:
        self.output = bytearray()
        self._budget = budget
        self._reporting = False  # A report of a wrong verb shows a struct's fields, and not its printed form.

    def write(self, content: bytes) -> None:
        limits.check_size(len(self.output) + len(content))
        self._budget.copy(len(content))
        self.output += content

    def value(self, value: Value, verb: str, style: Style) -> None:
        self._budget.spend(1)
        if verb == "T" and value is not None:
            self._string(values.type_name(value).encode(), "s", style)
        elif isinstance(value, Function) or (verb == "p" and isinstance(value, Slice | Map)):
            raise ExecError("a memory address cannot be printed, since it would differ on every run")
        elif isinstance(value, bytes) and verb in _STRING_VERBS:
            self._string(value, verb, style)
        elif isinstance(value, Slice | Map | Struct) and verb not in "pw":
            self._collection(value, verb, style)
        elif not self._scalar(value, verb, style):
            self._wrong_verb(value, verb, style)

    def _scalar(self, value: Value, verb: str, style: Style) -> bool:
        """Print the value if it is nil, a bool or a number, and the verb suits it."""
        if value is None and verb in "vT":
            self._pad(b"<nil>", style)
        elif isinstance(value, bool):
            if verb not in "tv":
                return False
            self._pad(b"true" if value else b"false", style)
        elif isinstance(value, int) and verb in numerals.INTEGER_VERBS + "vcqU":
            self._integer(value, verb, style)
        elif isinstance(value, float) and verb in numerals.FLOAT_VERBS + "v":
            self._float(value, verb, style)
        elif isinstance(value, complex) and verb in numerals.FLOAT_VERBS + "v":
            self.write(b"(")
            self._float(value.real, verb, style)
            self._float(value.imag, verb, dataclasses.replace(style, plus=True))
            self.write(b"i)")
        else:
            return False
        return True

    def _wrong_verb(self, value: Value, verb: str, style: Style) -> None:
        self._budget.spend(2)
        self.write(f"%!{verb}({values.type_name(value)}".encode())
        if value is not None:
            self.write(b"=")
            self._reporting = True
            self.value(value, "v", style)
            self._reporting = False
        self.write(b")")

    def _pad(self, content: bytes, style: Style, *, zeros: bool = True) -> None:
        if style.width:
            self._budget.scan(len(content))
            padding = (b"0" if zeros and style.pads_with_zeros else b" ") * (style.width - len(runes.decode(content)))
            content = content + padding if style.minus else padding + content
        self.write(content)

    def _integer(self, value: int, verb: str, style: Style) -> None:
        if verb in "cq":
            character = (chr(value) if runes.is_valid(value) else "\ufffd").encode()
            self._budget.translate(character)
            self._pad(character if verb == "c" else escapes.quote(character, mark="'", ascii_only=style.plus), style)
            return
        if verb == "v" and style.go_syntax and isinstance(value, Byte):
            verb, style = "x", dataclasses.replace(style, sharp=True)
        if verb == "U":
            text = numerals.code_point(value, style)
        else:
            text = numerals.integer(value, "d" if verb == "v" else verb, style)
        self._pad(text.encode(), style, zeros=False)

    def _float(self, value: float, verb: str, style: Style) -> None:
        self._budget.spend(8)
        self._budget.scan(16 * min(style.precision or 0, 1000) + (style.precision or 0))
        self._pad(numerals.real(value, "g" if verb == "v" else verb, style).encode(), style, zeros=False)

    def _string(self, text: bytes, verb: str, style: Style) -> None:
        if verb in "xX":
            self._pad(self._hexadecimal(text[: style.precision], verb, style), style)
            return
        if style.precision is not None:
            self._budget.scan(len(text))
            text = runes.encode(runes.decode(text)[: style.precision])
        if verb == "q" or (verb == "v" and style.go_syntax):
            self._budget.translate(text)
            is_raw = style.sharp and escapes.can_backquote(text)
            text = b"`" + text + b"`" if is_raw else escapes.quote(text, ascii_only=style.plus)
        self._pad(text, style)

    def _hexadecimal(self, text: bytes, verb: str, style: Style) -> bytes:
        self._budget.scan(len(text))
        digits = text.hex(" ") if style.space else text.hex()
        if style.sharp and text:
            digits = "0x" + digits.replace(" ", " 0x")
        return (digits.upper() if verb == "X" else digits).encode()

    def _collection(self, value: Slice | Map | Struct, verb: str, style: Style) -> None:
        is_plain = not (style.go_syntax or self._reporting)
        if not isinstance(value, Slice) and value.printed is not None and verb in _STRING_VERBS and is_plain:
            self._string(value.printed, verb, style)
            return
        self._budget.spend(2)
        if style.go_syntax:
            opening, separator, closing = values.type_name(value).encode() + b"{", b", ", b"}"
        elif isinstance(value, Struct):
            opening, separator, closing = b"{", b" ", b"}"
        else:
            opening, separator, closing = b"map[" if isinstance(value, Map) else b"[", b" ", b"]"
        self.write(opening)
        for index, (label, item) in enumerate(_members(value)):
            self._budget.spend(1)
            if index:
                self.write(separator)
            if isinstance(label, bytes):
                self.value(label, verb, style)
                self.write(b":")
            elif label and (style.field_names or style.go_syntax):
                self.write(f"{label}:".encode())
            self.value(item, verb, style)
        self.write(closing)


def _members(value: Slice | Map | Struct) -> list[tuple[bytes | str | None, Value]]:
    """Return each member with its key or its field's name."""
    if isinstance(value, Slice):
        return [(None, item) for item in value.items]
    return list(value.entries.items() if isinstance(value, Map) else value.shown.items())
