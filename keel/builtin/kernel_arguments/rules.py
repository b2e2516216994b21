"""Which arguments a config may name, alone and beside the node's other configs."""

import dataclasses
import re
from collections.abc import Mapping, Sequence

from keel.boot import cmdline, lasting
from keel.builtin.shared import params
from keel.errors import KeelError

# The role's meta/keel.yml has both. No character here means anything to GRUB, or to a shell in single quotes.
WORD = r"(?:[A-Za-z_]|[0-9][A-Za-z0-9_-]*\.)[A-Za-z0-9_.-]*(?:=[A-Za-z0-9_.,:/@+=%^!*()\[\]-]*)?"
RESERVED = (
    r"root|nfsroot|ro|rw|init|rdinit|initrd|noinitrd|BOOT[_-]IMAGE|keel\.[^=]*"
    r"|[sS]|single|emergency|rescue|break|rd\.break|(?:rd\.)?systemd\.unit"
)
# A count is for the size before it, so one config must give both.
_PAIRED = {"hugepages", "hugepagesz"}


def parse(present: Sequence[str], absent: Sequence[str]) -> cmdline.Wanted:
    for param, words in (("present", present), ("absent", absent)):
        for word in words:
            if not re.fullmatch(WORD, word):
                raise params.invalid(f"{param} has {word[:80]!r}. Give one argument an item, with no quote, $ or ;.")
            if re.fullmatch(RESERVED, word.partition("=")[0]):
                raise params.invalid(f"{param} has {word[:80]}, which decides what the node boots into. Remove it.")
    wanted = cmdline.Wanted(tuple(present), tuple(absent))
    if both := next(filter(wanted.forbids, present), None):
        raise params.invalid(f"present has {both}, which absent forbids. A name's other values go anyway.")
    return wanted


def among(wanted: cmdline.Wanted, config: str, files: Mapping[str, str]) -> cmdline.Wanted:
    """Return what the config wants, given the lasting files of the node. Raises KeelError for a Conflict."""
    for path, text in files.items():
        if path == lasting.path_of(config):
            continue
        theirs = lasting.parse(text)
        both = _given(wanted) & _given(theirs)
        for group in (_PAIRED if name in _PAIRED else {name} for name in sorted(both)):
            if (values := cmdline.named(theirs.present, group)) != cmdline.named(wanted.present, group):
                raise _conflict(path, f"gives the kernel {' '.join(values)}")
        if word := next(filter(wanted.forbids, theirs.present), None):
            raise _conflict(path, f"gives the kernel {word}")
        if word := next(filter(theirs.forbids, wanted.present), None):
            raise _conflict(path, f"keeps {word} from the kernel")
    after = {**files, lasting.path_of(config): lasting.render(config, wanted) or ""}
    return dataclasses.replace(wanted, unordered=lasting.shared_names(after))


def _given(wanted: cmdline.Wanted) -> set[str]:
    names = set(map(cmdline.name, wanted.present))
    return names | _PAIRED if names & _PAIRED else names


def _conflict(path: str, does: str) -> KeelError:
    advice = f"Leave that to one of the two; if it is deleted, remove {path}."
    return KeelError(reason="Conflict", message=f"The NodeConfig {lasting.owner(path)} {does}. {advice}")
