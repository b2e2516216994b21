"""Compare a value with what a file of the kernel shows, which is seldom what was written. Pure."""

import ipaddress
import re

_YES, _NO = ("1", "y", "yes", "on", "true", "enabled"), ("0", "n", "no", "off", "false", "disabled")
_TRUTHS = dict.fromkeys(("Y", "true", "enabled"), _YES) | dict.fromkeys(("N", "false", "disabled"), _NO)
_CHOSEN = re.compile(r"(?<!\S)\[([^\s\[\]]+)\](?!\S)")
_RANGES = re.compile(r"[0-9]{1,5}(-[0-9]{1,5})?(,[0-9]{1,5}(-[0-9]{1,5})?)*")
_HEX = re.compile(r"(0x)?[0-9a-f]+(,[0-9a-f]+)*", re.IGNORECASE)
_MASK_NAMES = re.compile(r"[rx]ps_(cpus|rxqs)|.*(cpumask|cpu_bitmap|default_mask)")
_LIST_NAMES = re.compile(r".*_ports|watchdog_cpumask")
_JIFFY, _PAGE = 10, 4096  # The longest jiffy in milliseconds, and the usual page in bytes.


def is_same(file_name: str, shown: str, wanted: str) -> bool:
    """Return whether the two are known to mean the same, without asking the kernel."""
    if shown.split() == wanted.split():
        return True
    if chosen := _CHOSEN.findall(shown):
        return chosen == [wanted]
    if shown in _TRUTHS:
        return wanted.lower() in _TRUTHS[shown]
    if _HEX.fullmatch(shown) and _HEX.fullmatch(wanted) and (_is_mask(file_name, shown) or _is_padded_hex(wanted)):
        return _bits(shown) == _bits(wanted)
    if _RANGES.fullmatch(shown) and _RANGES.fullmatch(wanted) and ("-" in shown or _LIST_NAMES.fullmatch(file_name)):
        return _members(shown) == _members(wanted)
    if address := _address(shown):
        return address == _address(wanted)
    # Given only the first numbers of several, the kernel keeps the rest.
    numbers = _numbers(wanted)
    return bool(numbers) and numbers == _numbers(shown)[: len(numbers)]


def agree(one: str, other: str) -> bool:
    """Return whether two values that are written for one setting are known to mean the same."""
    truths = any({one.lower(), other.lower()} <= set(words) for words in (_YES, _NO))
    return truths or (is_same("", one, other) and is_same("", other, one))


def is_altered(file_name: str, shown: str, wanted: str) -> bool:
    """Return whether the kernel, having taken `wanted` with no error, has cut, capped or ignored it.

    Any other difference is its way of writing the value, or of rounding it.
    """
    if is_same(file_name, shown, wanted):
        return False
    if chosen := _CHOSEN.findall(shown):
        return wanted in shown.split() or _lacks_a_word(" ".join(chosen), wanted)
    if _is_mask(file_name, shown) or shown in _TRUTHS or is_pool(file_name):
        return True
    if (numbers := _numbers(wanted)) and (theirs := _numbers(shown)):
        padded = wanted.lstrip("0") == shown  # Some files read 010 as ten.
        return not padded and (len(numbers) > len(theirs) or not all(map(_is_rounded, theirs, numbers)))
    if _RANGES.fullmatch(shown) and _RANGES.fullmatch(wanted):
        return _members(shown) != _members(wanted)
    if size := re.fullmatch(r"([0-9]{1,19})([KMGT])", wanted, re.IGNORECASE):
        # A file that knows no units stops reading at the letter.
        return shown in (size[1], "0") and int(size[1]) != 0
    return wanted.startswith(shown) or not wanted or _lacks_a_word(shown, wanted)


def is_pool(file_name: str) -> bool:
    """Return whether the file counts pages that the kernel sets aside. It stops when it finds no more."""
    return file_name.startswith("nr_hugepages")


def to_write(shown: str) -> str:
    """Return what to write to get `shown` back."""
    chosen = _CHOSEN.findall(shown)
    return chosen[0] if len(chosen) == 1 else shown


def number(word: str) -> int | None:
    if not re.fullmatch(r"[-+]?(0[xX][0-9a-fA-F]{1,16}|0[0-7]{0,22}|[1-9][0-9]{0,19})", word):
        return None
    return int(word, 8 if re.match(r"[-+]?0[0-7]", word) else 0)


def _numbers(text: str) -> list[int]:
    """Return none unless every word is a number."""
    found = [number(word) for word in text.split()]
    return [] if None in found else [each for each in found if each is not None]


def _lacks_a_word(shown: str, wanted: str) -> bool:
    """A file such as current_clocksource takes any name, and keeps what it had. A number can stand for a name."""
    if _numbers(shown) or _numbers(wanted):
        return False
    return any(word.lstrip("0") not in shown.lower() for word in re.findall(r"[^\W_]+", wanted.lower()))


def _is_rounded(shown: int, wanted: int) -> bool:
    """The kernel rounds to jiffies, to pages, and up to a multiple of a power of two or to a mask of bits."""
    gap = abs(shown - wanted)
    if min(shown, wanted) <= 0:
        return gap == 0
    if shown * 4 < wanted * 3:  # Rounding down takes little. This is a limit, or what the file had before.
        return False
    if gap < min(_JIFFY, shown) or (gap < _PAGE and shown % _PAGE == 0):
        return True
    return shown > wanted and (gap < shown & -shown or shown == (1 << wanted.bit_length()) - 1)


def _is_mask(file_name: str, shown: str) -> bool:
    telling = _MASK_NAMES.fullmatch(file_name) or re.fullmatch(r"0[0-9a-f]+|[0-9a-f]+(,[0-9a-f]{8})+", shown)
    return bool(telling and _HEX.fullmatch(shown)) and not _LIST_NAMES.fullmatch(file_name)


def _is_padded_hex(text: str) -> bool:
    return bool(re.fullmatch(r"0[0-9a-f][0-9a-f,]*", text, re.IGNORECASE)) and number(text) is None


def _bits(mask: str) -> int:
    return int("".join(group.zfill(8) for group in mask.lower().removeprefix("0x").split(",")), 16)


def _members(ranges: str) -> set[int]:
    ends = [each.split("-") for each in ranges.split(",")]
    return {member for each in ends for member in range(int(each[0]), int(each[-1]) + 1)}


def _address(text: str) -> ipaddress.IPv6Address | None:
    try:
        return ipaddress.IPv6Address(text)
    except ValueError:
        return None
