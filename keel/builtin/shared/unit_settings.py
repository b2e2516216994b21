"""What a unit's files say. systemd knows only files that it has loaded, and not proposed ones."""

import codecs
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from keel.builtin.shared import files

PERSISTENT, VOLATILE = "/etc/systemd/system", "/run/systemd/system"
# In the order of systemd.unit(5): the first file of a name counts.
DIRECTORIES = (
    *("/etc/systemd/system.control", "/run/systemd/system.control", "/run/systemd/transient"),
    *("/run/systemd/generator.early", PERSISTENT, "/etc/systemd/system.attached", VOLATILE),
    *("/run/systemd/system.attached", "/run/systemd/generator", "/usr/local/lib/systemd/system"),
    *("/usr/lib/systemd/system", "/lib/systemd/system", "/run/systemd/generator.late"),
)
_YES = ("1", "yes", "y", "true", "t", "on")

Proposed = Mapping[str, bytes | None]
"""By path, the content that a file is about to have, or None for one that is about to go."""


@dataclass(frozen=True)
class Settings:
    path: str | None  # The unit's own file.
    masked: bool
    values: dict[str, str]  # The last assignment of each `Section.Key`.

    def is_on(self, name: str) -> bool:
        return self.values.get(name, "").lower() in _YES

    @property
    def can_be_enabled(self) -> bool:
        return any(self.values.get(f"Install.{key}") for key in ("WantedBy", "RequiredBy", "UpheldBy", "Alias"))


def read(unit: str, proposed: Proposed) -> Settings:
    def content(path: str) -> bytes | None:
        if path in proposed:
            return proposed[path]
        return b"" if is_mask(path) else files.read(Path("/"), path) if os.path.isfile(path) else None

    candidates = (f"{directory}/{name}" for name in _names(unit) for directory in DIRECTORIES)
    own = next((path for path in candidates if content(path) is not None), None)
    if own is None or not content(own):
        return Settings(own, masked=own is not None, values={})
    unit = unit if own in proposed or "@" in unit else os.path.basename(os.path.realpath(own))  # It may be an alias.
    texts = (content(path) or b"" for path in (own, *_dropins(unit, proposed)))
    return Settings(own, masked=False, values=dict(pair for text in texts for pair in assignments(text)))


def is_mask(path: str) -> bool:
    return os.path.realpath(path) == os.devnull or (os.path.isfile(path) and not os.path.getsize(path))


def assignments(content: bytes) -> Iterator[tuple[str, str]]:
    lines = (line.strip() for line in content.removeprefix(codecs.BOM_UTF8).splitlines())
    text = b"\n".join(line for line in lines if not line.startswith((b"#", b";"))).decode(errors="replace")
    section = ""
    for line in text.replace("\\\n", " ").split("\n"):
        if line.startswith("["):
            section = line.strip("[]")
        elif "=" in line:
            key, _, value = line.partition("=")
            yield f"{section}.{key.strip()}", value.strip()


def _names(unit: str) -> list[str]:
    """Return the name, and an instance's template."""
    return list(dict.fromkeys([unit, re.sub(r"@.*\.", "@.", unit)]))


def _dropins(unit: str, proposed: Proposed) -> list[str]:
    stem, _, kind = unit.rpartition(".")
    prefixes = [f"{stem[: dash.end()]}.{kind}" for dash in re.finditer("-", stem.partition("@")[0])]
    folders = [f"{top}/{name}.d" for top in DIRECTORIES for name in (*_names(unit), *reversed(prefixes))]
    found: dict[str, str] = {}
    for folder in (*folders, *(f"{top}/{kind}.d" for top in DIRECTORIES)):
        paths = [*map(str, Path(folder).glob("[!.]*.conf")), *(x for x in proposed if os.path.dirname(x) == folder)]
        found = {os.path.basename(path): path for path in paths} | found
    return [found[name] for name in sorted(found)]
