"""Which files of a directory are manifests."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from keel.api.v1 import nodeconfig
from keel.errors import InputError
from keel.manifests import kustomize, source, stream
from keel.manifests.tree import Node

_SUFFIXES = (".yaml", ".yml", ".json")
# As an editor on Windows may save one. kubectl skips these too, and says nothing.
_NEAR_SUFFIX = re.compile(r"\.(ya?ml|json)(\.txt| +)?$", re.IGNORECASE)
_MOST_NAMED = 3


class Recursive(str):
    """A path whose subdirectories are read too."""

    __slots__ = ()


@dataclass
class Listing:
    files: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unreadable: list[tuple[str, InputError]] = field(default_factory=list)


def expand(path: str) -> Listing:
    """Return a directory's manifests in kubectl's order, or else the path itself."""
    if path == source.STDIN or not os.path.isdir(path):
        if kustomize.settings_in(path) is None:
            return Listing([path])
        return Listing(notes=[_not_built([path], 0)])
    found, recursive = Listing(), isinstance(path, Recursive)
    entries = list(_walk(path, recursive, found))
    files = [each for each in entries if not os.path.isdir(each)]
    kustomizations = {each: settings for each in files if (settings := kustomize.settings_in(each)) is not None}
    parts = kustomize.parts_of(kustomizations)
    files = [each for each in files if each.endswith(_SUFFIXES) and each not in kustomizations]
    whole = [each for each in files if os.path.realpath(each) not in parts]
    found.files = [each for each in whole if not _is_a_tools_own(each)]
    if kustomizations:
        found.notes.append(_not_built(list(kustomizations), len(files) - len(whole)))
    if skipped := [each for each in entries if os.path.isdir(each)]:
        fix = "-R follows no link to a directory: give it with -f." if recursive else "Add -R to read subdirectories."
        found.notes.append(f"skipped {_some(skipped)}. {fix}")
    if not (found.files or found.unreadable or kustomizations):
        fix = "Check the path." if recursive else "Subdirectories are not read without -R."
        message = f"the directory holds no .yaml, .yml or .json file. {fix}"
        found.unreadable.append((path, InputError(reason="NoManifests", message=message)))
    return found


def _walk(top: str, recursive: bool, found: Listing) -> Iterator[str]:
    """Yield the files that may matter, and the directories that are not entered, unless they are hidden."""
    pending = _entries(top, found)
    while pending:
        path = pending.pop()
        name = os.path.basename(path)
        if not os.path.isdir(path):
            # A dangling link stays in, to be reported.
            if name.endswith(_SUFFIXES) or name in kustomize.FILE_NAMES:
                yield from [path] if os.path.isfile(path) or not os.path.exists(path) else []
            elif _NEAR_SUFFIX.search(name):
                found.notes.append(f"skipped {_some([path])}. A manifest's name ends in .yaml, .yml or .json.")
        elif name.startswith("."):
            continue
        elif recursive and not os.path.islink(path):  # kubectl follows none either, so there can be no loop.
            pending += _entries(path, found)
        else:
            yield path


def _entries(directory: str, found: Listing) -> list[str]:
    try:
        names = sorted(os.listdir(directory), reverse=True)
    except OSError as error:
        found.unreadable.append((directory, source.unreadable(error)))
        return []
    return [str(Path(directory, name)) for name in names]


def _is_a_tools_own(path: str) -> bool:
    """Tell whether a file is hidden and holds no Kubernetes object, as .gitlab-ci.yml or an editor's lock."""
    if not os.path.basename(path).startswith("."):
        return False
    try:
        origin = source.read(path)
    except InputError:
        return not os.path.exists(path)
    values = [each.value for each, _ in stream.documents(origin) if isinstance(each, Node)]
    return nodeconfig.GROUP not in origin.text and not any(isinstance(each, dict) and "kind" in each for each in values)


def _not_built(kustomizations: list[str], parts: int) -> str:
    more = {0: "", 1: ", and 1 patch or other input"}.get(parts, f", and {parts} patches or other inputs")
    return f"skipped {_some(kustomizations)}{more}. To read what kustomize builds, use -k."


def _some(paths: list[str]) -> str:
    named = ", ".join(source.display_name(each) + ("/" if os.path.isdir(each) else "") for each in paths[:_MOST_NAMED])
    return named + (f" and {len(paths) - _MOST_NAMED} more" if len(paths) > _MOST_NAMED else "")
