"""The errors that Keel shows to people."""

import re
from collections.abc import Iterable

FieldPath = tuple[str | int, ...]

_LONGEST_NAME = 400
_SEPARATORS = re.compile(r"[-_./ ]+")
_WORD_ENDS = re.compile(r"[-_./ ]+|(?<=[a-z])(?=[A-Z])")


class KeelError(Exception):
    """A fault with a CamelCase reason for programs, and a one-line message for people."""

    def __init__(self, *, reason: str, message: str, step: str = "", detail: str = "") -> None:
        super().__init__(message)
        self.detail = detail
        """What the host printed, if it may be shown."""
        self.step = step
        self.reason = reason
        self.message = message

    def in_step(self, name: str) -> "KeelError":
        """Return the same fault as one of this step. The one step of a config with a type has no name."""
        message = f"Step {name}: {self.message}"
        return KeelError(reason=self.reason, message=message, step=name, detail=self.detail) if name else self


class InputError(KeelError):
    """Something that a user wrote is wrong. `field` leads to it from the top of the document."""

    def __init__(self, *, reason: str, message: str, field: FieldPath = (), step: str = "") -> None:
        super().__init__(reason=reason, message=message, step=step)
        self.field = field

    def reworded(self, message: str) -> "InputError":
        """Return the same fault with another message."""
        return InputError(reason=self.reason, message=message, field=self.field, step=self.step)


class CancelledError(Exception):
    """Keel was told to stop. The work in hand has no result, and the journal holds what is still pending."""


def nearest(name: str, known: Iterable[str]) -> str | None:
    """Return the known name that `name` is a misspelling of, or else its only short or long form."""
    names = list(known)
    if (match := misspelled(name, names)) or len(name) > _LONGEST_NAME:
        return match
    forms = {each for each in names if _is_form_of(name, each)}
    return forms.pop() if len(forms) == 1 else None


def misspelled(name: str, known: Iterable[str]) -> str | None:
    """Return the known name that is fewest typing mistakes away: one, or two in a long word."""
    if len(name) > _LONGEST_NAME:
        return None
    found = ((_mistakes(name.casefold(), each.casefold()), abs(len(each) - len(name)), each) for each in known)
    return min((each for each in found if each[0] is not None), default=(None,))[-1]


def _mistakes(typed: str, known: str) -> int | None:
    """Return how many there are, or None if it is another name. Words that both names have count for nothing."""
    ours, theirs = _SEPARATORS.split(typed), _SEPARATORS.split(known)
    if "".join(ours) == "".join(theirs):
        return 0
    for end in (0, -1):
        while ours[1:] and theirs[1:] and ours[end] == theirs[end]:
            del ours[end], theirs[end]
    one, other = "".join(ours), "".join(theirs)
    longest = max(len(one), len(other))
    # worker-1 is no misspelling of worker-2, nor web-a of web-b.
    is_sibling = re.sub(r"\d", "", one) == re.sub(r"\d", "", other) and sorted(one) != sorted(other)
    if is_sibling or longest < 2 or max(len(typed), len(known)) < 3:
        return None
    most = 2 if longest >= 7 and one[:1] == other[:1] else 1
    return next((edits for edits in range(1, most + 1) if _is_within(one, other, edits)), None)


def _is_within(one: str, other: str, edits: int) -> bool:
    """Return whether so many letters added, dropped, replaced or swapped make the two the same."""
    if one == other or not edits or abs(len(one) - len(other)) > edits:
        return one == other
    same = next(index for index in range(len(one) + 1) if one[index : index + 1] != other[index : index + 1])
    one, other = one[same:], other[same:]
    rests = [(one[1:], other), (one, other[1:]), (one[1:], other[1:])]
    rests += [(one[2:], other[2:])] if one[:2] == other[:2][::-1] else []
    return any(_is_within(*each, edits - 1) for each in rests)


def _is_form_of(name: str, known: str) -> bool:
    """Return whether one is the start or the end of the other, as a node's short name is of its full one."""
    if min(len(name), len(known)) < 4:
        return False
    if known.casefold().startswith(name.casefold()) and len(name) * 3 >= len(known) * 2 and name.isalpha():
        return True
    short, long = (_WORD_ENDS.sub(" ", each).casefold() for each in sorted((name, known), key=len))
    return len(known) * 2 >= len(name) - 1 and (long.startswith(f"{short} ") or long.endswith(f" {short}"))


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest known name, or else lists them."""
    names = sorted(known)
    if match := nearest(name, names):
        return f'Did you mean "{match}"?'
    return f"Use one of: {', '.join(names)}." if names else "Remove it."
