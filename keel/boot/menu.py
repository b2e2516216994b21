"""GRUB's menu, and the entry that it boots if nobody chooses."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from keel.boot import script
from keel.boot.script import Statement, Word

_LINUX, _INITRD = ("linux", "linuxefi", "linux16"), ("initrd", "initrdefi", "initrd16")
_ITEMS = ("menuentry", "submenu")
# A copy of an entry must not become the saved default, nor take part in Ubuntu's own retries.
_NOT_COPIED = (*_LINUX, *_INITRD, "echo", "boot", "savedefault", "recordfail", "initrdfail")


@dataclass(frozen=True)
class Entry:
    """One that boots Linux."""

    title: str
    unrestricted: bool
    body: list[Statement]

    @property
    def linux(self) -> Statement:
        """Ubuntu's cloud images have a second, which tries to do without the initrd."""
        return self._all(_LINUX)[0]

    @property
    def initrd(self) -> Statement | None:
        return next(iter(self._all(_INITRD)), None)

    @property
    def kernel(self) -> str:
        return self.linux.values[0]

    @property
    def initrds(self) -> list[str]:
        return self.initrd.values if self.initrd else []

    @property
    def release(self) -> str:
        return posixpath.basename(self.kernel).partition("-")[2].removesuffix(".efi.signed")

    @property
    def command_lines(self) -> list[list[str]]:
        """The arguments on each branch, less those that GRUB works out at boot."""
        return [[word.value for word in each.words[2:] if not word.has_variable] for each in self._all(_LINUX)]

    @property
    def modules(self) -> set[str]:
        return {name for each in self._all(["insmod"]) for name in each.values}

    @property
    def preparation(self) -> list[str]:
        """The statements that load GRUB's modules and find the partition."""
        return [
            each.source
            for each in self.body
            if not any(inner.command in _NOT_COPIED for inner in script.commands([each]))
        ]

    def gives(self, words: Sequence[str]) -> bool:
        """Return whether a boot of this entry can have just these arguments."""
        booted = "".join(f"{word}\0" for word in words)
        return any(re.fullmatch("".join(map(_pattern, each.words[2:])), booted) for each in self._all(_LINUX))

    def _all(self, commands: Sequence[str]) -> list[Statement]:
        return [each for each in script.commands(self.body) if each.command in commands and each.values]


class Menu:
    """Methods raise ValueError, whose text is a clause about the menu."""

    def __init__(self, generated: str, custom: str = "", environment: Mapping[str, str] | None = None) -> None:
        self._environment = environment or {}
        self._statements = _parse("grub.cfg", generated)
        reading = [number for number, each in enumerate(self._statements) if _reads_custom(each)]
        after = reading[-1] + 1 if reading else 0
        self.custom_is_last = bool(reading) and not _settings(self._statements[after:], "default")
        """Whether custom.cfg is read, and has the last word on the default."""
        if reading:
            self._statements[after:after] = _parse("custom.cfg", custom)

    @property
    def has_passwords(self) -> bool:
        return bool(_settings(self._statements, "superusers"))

    def default(self) -> Entry:
        """Return the lasting default. A `next_entry` is for one boot, so it does not count."""
        choices = [each for each in _settings(self._statements, "default") if "next_entry" not in each]
        choice = choices[-1] if choices else "0"
        if variable := re.fullmatch(r"\$\{?(\w+)\}?", choice):
            choice = self._environment.get(variable[1], "")
        path = [part.replace(">>", ">") for part in re.findall(r"(?:>>|[^>])+", choice)]
        statements, unrestricted = self._statements, True
        while True:
            item = _choose(statements, path.pop(0) if path else "0")
            unrestricted &= "--unrestricted" in item.values
            if item.command == "menuentry":
                break
            statements = item.body
        if not (entry := _entry(item, unrestricted)):
            raise ValueError(f'its default entry, "{_title(item)}", does not boot Linux itself')
        return entry

    def entry_for(self, release: str) -> Entry | None:
        return next((each for each in _entries(self._statements) if each.release == release), None)


def _parse(name: str, text: str) -> list[Statement]:
    try:
        return script.parse(text)
    except ValueError as error:
        raise ValueError(f"in {name}, {error}") from None


def _pattern(word: Word) -> str:
    return r"(?:[^\0]*\0)*" if word.has_variable else re.escape(word.value) + r"\0"


def _reads_custom(statement: Statement) -> bool:
    sources = (each for each in script.commands([statement]) if each.command in ("source", "."))
    return any(value.endswith("/custom.cfg") for each in sources for value in each.values)


def _settings(statements: list[Statement], variable: str) -> list[str]:
    words = (each.words[-1].value for each in script.commands(statements) if _is_assignment(each))
    return [word.partition("=")[2] for word in words if word.startswith(f"{variable}=")]


def _is_assignment(statement: Statement) -> bool:
    return len(statement.words) == (2 if statement.command == "set" else 1)


def _choose(statements: list[Statement], choice: str) -> Statement:
    """As GRUB does, take the first item for a choice that names none."""
    items = [each for each in script.commands(statements) if each.command in _ITEMS]
    if not items:
        raise ValueError("its menu is empty")
    if not (digits := re.match(r"[0-9]+", choice)):
        return next((each for each in items if choice in (_title(each), _id(each))), items[0])
    number = int(digits[0]) if int(digits[0]) < len(items) else 0
    if not all(any(item is each for each in statements) for item in items[: number + 1]):
        raise ValueError(f"which entry has the number {number} is decided only at boot")
    return items[number]


def _title(item: Statement) -> str:
    return "".join(item.values[:1])


def _id(item: Statement) -> str:
    for option, value in zip(item.values, [*item.values[1:], ""], strict=False):
        if option in ("--id", "$menuentry_id_option", "${menuentry_id_option}"):
            return value
        if option.startswith("--id="):
            return option.removeprefix("--id=")
    return ""


def _entry(item: Statement, unrestricted: bool) -> Entry | None:
    boots_linux = any(each.command in _LINUX and each.values for each in script.commands(item.body))
    return Entry(_title(item), unrestricted, item.body) if boots_linux else None


def _entries(statements: list[Statement]) -> Iterator[Entry]:
    for item in script.commands(statements):
        if item.command == "submenu":
            yield from _entries(item.body)
        elif item.command == "menuentry" and (entry := _entry(item, False)):
            yield entry
