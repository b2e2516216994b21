"""Kernel arguments, as the words that GRUB is given."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

TRIAL = "keel.trial="
"""It begins the arguments that only a trial boot has. They run to the end of the kernel's own."""
MOST_BYTES = 2047
"""What x86 and arm64 take. GRUB drops the rest in silence."""
_IMAGE = "BOOT_IMAGE="
# GRUB puts a word that has a space in double quotes, and a backslash before each quote and backslash.
_WORD = re.compile(r'(?:\\.|"(?:\\.|[^"\\])*"|[^ \t\n])+')


@dataclass(frozen=True)
class Booted:
    image: str
    """The kernel's path as GRUB names it. It is empty if the boot loader left none."""
    words: tuple[str, ...]
    """What the menu entry gave, less a trial's own."""
    trial: str
    """The ID of the trial that began this boot, if one did."""


def parse(text: str) -> Booted:
    """Read /proc/cmdline. What precedes BOOT_IMAGE is built into the kernel."""
    words = [re.sub(r'\\(.)|"', r"\1", word) for word in _WORD.findall(text)]
    start = next((number + 1 for number, word in enumerate(words) if word.startswith(_IMAGE)), 0)
    image, words = words[start - 1].removeprefix(_IMAGE) if start else "", words[start:]
    own = for_kernel(words)
    cut = next((number for number, word in enumerate(own) if word.startswith(TRIAL)), len(own))
    return Booted(image, (*own[:cut], *words[len(own) :]), "".join(own[cut : cut + 1]).removeprefix(TRIAL))


def for_kernel(words: Sequence[str]) -> list[str]:
    """Leave out what follows `--`, which goes to init."""
    return list(words[: words.index("--")] if "--" in words else words)


def size(words: Iterable[str]) -> int:
    """Return the bytes that GRUB makes of a kernel's path and its arguments."""
    escaped = (re.sub(r"""[\\'"]""", r"\\\g<0>", word) for word in words)
    return len((_IMAGE + " ".join(f'"{word}"' if " " in word else word for word in escaped)).encode(errors="replace"))


def name(word: str) -> str:
    """The kernel takes `-` and `_` in a name for the same."""
    return word.partition("=")[0].replace("-", "_")


def canonical(word: str) -> str:
    return name(word) + word[len(name(word)) :]


def named(words: Sequence[str], names: Collection[str]) -> list[str]:
    """Return the kernel's arguments that have these names, in order and in one spelling."""
    return [canonical(word) for word in for_kernel(words) if name(word) in names]


@dataclass(frozen=True)
class Wanted:
    present: tuple[str, ...] = ()
    """Their names have these values and no others."""
    absent: tuple[str, ...] = ()
    """A bare name stands for any value."""
    unordered: tuple[str, ...] = ()
    """Names that may stand anywhere among the others, since another config gives them too."""

    @property
    def names(self) -> set[str]:
        return {name(word) for word in (*self.present, *self.absent)}

    def forbids(self, word: str) -> bool:
        return any(canonical(each) in (name(word), canonical(word)) for each in self.absent)

    def fault(self, words: Sequence[str]) -> str:
        """Return how the words fall short, as in `lacks nosmt`, or nothing."""
        if unwanted := [word for word in for_kernel(words) if self.forbids(word)]:
            return f"has {' '.join(unwanted)}"
        names = {name(word) for word in self.present}
        for group in (names - set(self.unordered), *({each} for each in self.unordered if each in names)):
            found, wanted = named(words, group), named(self.present, group)
            if found == wanted:
                continue
            if missing := [word for word in self.present if name(word) in group and canonical(word) not in found]:
                return f"lacks {' '.join(missing)}"
            return f"has {' '.join(found)} in place of {' '.join(wanted)}"
        return ""
