"""Go's view of the characters in a string of bytes: Unicode 15.0, whichever version this Python has."""

import bisect
from collections.abc import Callable


class _Characters:
    """Ranges of code points, which must not overlap. As sets, these few would take almost 1 MiB."""

    def __init__(self, *ranges: str) -> None:
        bounds = [each.split("-") for each in " ".join(ranges).split()]
        self._edges = sorted(chr(edge) for ends in bounds for edge in (int(ends[0], 16), int(ends[-1], 16) + 1))

    def __contains__(self, character: str) -> bool:
        return bisect.bisect(self._edges, character) % 2 == 1


# Python 3.11 has Unicode 14.0 and Python 3.13 has 15.1. Neither step changed a case mapping.
_LETTER_AND_DIGIT_RANGES = (
    "1123F-11240 11F02 11F04-11F10 11F12-11F33 11F50-11F59 1342F 13441-13446 1B132 1B155 1DF25-1DF2A 1E030-1E06D "
    "1E4D0-1E4EB 1E4F0-1E4F9 2B739 31350-323AF"
)
_LETTERS_AND_DIGITS_NEW_IN_15_0 = _Characters(_LETTER_AND_DIGIT_RANGES)
_PRINTABLE_NEW_IN_15_0 = _Characters(
    _LETTER_AND_DIGIT_RANGES,
    "CF3 ECE 10EFD-10EFF 11241 11B00-11B09 11F00-11F01 11F03 11F34-11F3A 11F3E-11F4F 13440 13447-13455 1D2C0-1D2D3 "
    "1E08F 1E4EC-1E4EF 1F6DC 1F774-1F776 1F77B-1F77F 1F7D9 1FA75-1FA77 1FA87-1FA88 1FAAD-1FAAF 1FABB-1FABD 1FABF "
    "1FACE-1FACF 1FADA-1FADB 1FAE8 1FAF7-1FAF8",
)
_NEW_IN_15_1 = _Characters("2FFC-2FFF 31EF 2EBF0-2EE5D")
_WHITE_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))


def from_text(text: str) -> bytes:
    """Return text as a Go string. Half of a surrogate pair becomes invalid UTF-8, and not an error."""
    return text.encode(errors="surrogatepass")


def decode(text: bytes) -> str:
    """Return one character for each rune, and for each stray byte that is part of none. `encode` reverses it."""
    return text.decode(errors="surrogateescape")


def encode(characters: str) -> bytes:
    return characters.encode(errors="surrogateescape")


def is_stray_byte(character: str) -> bool:
    return "\udc80" <= character <= "\udcff"


def is_valid(code: int) -> bool:
    return 0 <= code < 0xD800 or 0xE000 <= code <= 0x10FFFF


def is_printable(character: str) -> bool:
    return character in _PRINTABLE_NEW_IN_15_0 or (character.isprintable() and character not in _NEW_IN_15_1)


def is_letter_or_digit(character: str) -> bool:
    if character.isalpha() or character.isdecimal():
        return character not in _NEW_IN_15_1
    return character in _LETTERS_AND_DIGITS_NEW_IN_15_0


def translate(text: bytes, convert: Callable[[str], str]) -> bytes:
    """Replace each character, asking `convert` once for each distinct one."""
    characters = decode(text)
    return encode(characters.translate({ord(each): convert(each) for each in set(characters)}))


def trim_space(text: bytes) -> bytes:
    return encode(decode(text).strip(_WHITE_SPACE))


def to_lower(text: bytes) -> bytes:
    return text.lower() if text.isascii() else translate(text, _lower)


def to_upper(text: bytes) -> bytes:
    return text.upper() if text.isascii() else translate(text, _upper)


def _lower(character: str) -> str:
    return "\ufffd" if is_stray_byte(character) else character.lower()[0]


def _upper(character: str) -> str:
    """Go maps one character to one. Where Python's answer is longer, the title case is that mapping, or none is."""
    if is_stray_byte(character):
        return "\ufffd"
    return next(each for each in (character.upper(), character.title(), character) if len(each) == 1)
