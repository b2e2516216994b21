"""Keel's files in /etc/default/grub.d, one for each config. update-grub runs them as shell, so later kernels obey."""

import re
import shlex
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from keel.boot import cmdline, machine

DIRECTORY = "/etc/default/grub.d"
_NAME = re.compile(r"zz-keel-([^_]*)_(.*)\.cfg")
_WORD = r"""([^[:space:]"'\\]|\\.|"([^"\\]|\\.)*"|'[^']*')+"""
# Some arguments heed their first value, so the others must go. What follows `--` is init's.
_TEXT = """\
# Keel writes this file for the NodeConfig {config}.
# present:{present}
# absent:{absent}
keel_others() {{
  printf '%s\\n' "$1" | LC_ALL=C grep -aoE {word} |
    LC_ALL=C sed -E -e '/^--$/,$b' -e {delete} | paste -sd ' ' -
}}
GRUB_CMDLINE_LINUX="$(keel_others "${{GRUB_CMDLINE_LINUX-}}")"
GRUB_CMDLINE_LINUX_DEFAULT="$(keel_others "${{GRUB_CMDLINE_LINUX_DEFAULT-}}")"{appended}
"""


def path_of(config: str) -> str:
    """Return the file of a config, given as namespace/name."""
    return f"{DIRECTORY}/zz-keel-{config.replace('/', '_')}.cfg"


def owner(path: str) -> str | None:
    match = _NAME.fullmatch(path.rpartition("/")[2])
    return f"{match[1]}/{match[2]}" if match else None


def render(config: str, wanted: cmdline.Wanted) -> str | None:
    if not wanted.names:
        return None
    doomed = dict.fromkeys(map(_pattern, (*map(cmdline.name, wanted.present), *wanted.absent)))
    present, absent = ("".join(f" {word}" for word in words) for words in (wanted.present, wanted.absent))
    return _TEXT.format(
        config=config,
        present=present,
        absent=absent,
        word=shlex.quote(_WORD),
        delete=shlex.quote(f"""/^["']?({"|".join(doomed)})["']?$/d"""),
        appended=shlex.quote(present) if present else "",
    )


def parse(text: str | None) -> cmdline.Wanted:
    lists = dict(re.findall(r"^# (present|absent):(.*)$", text or "", re.MULTILINE))
    return cmdline.Wanted(tuple(lists.get("present", "").split()), tuple(lists.get("absent", "").split()))


def read_all(root: Path) -> dict[str, str]:
    """Return the text of each of Keel's files, by its path."""
    own = (f"{DIRECTORY}/{name}" for name in machine.names_in(root, DIRECTORY) if owner(name))
    return {path: text for path in own if (text := machine.read(root, path)) is not None}


def shared_names(files: Mapping[str, str]) -> tuple[str, ...]:
    """Return the names that several of the files give. The last of those decides where each stands."""
    counts = Counter(name for text in files.values() for name in set(map(cmdline.name, parse(text).present)))
    return tuple(sorted(name for name, count in counts.items() if count > 1))


def put_back(root: Path, files: Mapping[str, str]) -> None:
    """Make Keel's files what `read_all` once returned."""
    for path in sorted({*read_all(root), *files}):
        machine.write(root, path, files.get(path))


def _pattern(word: str) -> str:
    name, equals, value = (re.sub(r"[.+*^()\[/]", r"\\\g<0>", part) for part in cmdline.canonical(word).partition("="))
    return name.replace("_", "[-_]") + (f"""=["']?{value}""" if equals else "(=.*)?")
