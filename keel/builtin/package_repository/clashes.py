"""Other files that list the same repository in a way that its manager cannot use. The caller has entered the host."""

import glob
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from keel.builtin.package import commands
from keel.builtin.package.manager import Manager
from keel.builtin.package_repository.sources import RepositoryFile
from keel.errors import KeelError

_APT_LIST = Path("/etc/apt/sources.list")
_APT_OPTION = re.compile(r"Conflicting values set for option (\S+)")
_SECTION = re.compile(r"(?m)^[ \t]*\[([^]\n]+)\]")


def refuse(manager: Manager, source: RepositoryFile) -> None:
    """Raise KeelError unless the manager can read `source` beside the host's other sources. No server is contacted."""
    if manager.name == "apt":
        _refuse_apt(manager, source)
    elif section := _SECTION.match(source.text):
        for file in _settings(manager, source):
            if file != source.path and section[1] in _SECTION.findall(commands.read(file)):
                raise _clash(
                    f"{file} also has a repository named {section[1]}, and {manager.name} can use only one. "
                    "Remove it there, or set this config to state: absent."
                )


def _settings(manager: Manager, source: RepositoryFile) -> list[str]:
    if source.included_from:
        included = re.findall(r"(?m)^[ \t]*Include[ \t]*=[ \t]*(\S+)", commands.read(source.included_from))
        patterns = [source.included_from, *included]
    else:
        patterns = [f"{Path(source.path).parent}/*.repo"]
        patterns += ["/etc/dnf/dnf.conf", "/etc/yum.conf"] if manager.name != "zypper" else []
    return [file for pattern in patterns for file in sorted(glob.glob(pattern)) if Path(file).is_file()]


def _refuse_apt(manager: Manager, source: RepositoryFile) -> None:
    own = Path(source.path)
    others = [file for file in (_APT_LIST, *sorted(own.parent.glob("*"))) if file != own and file.is_file()]
    if not (complaint := _apt_complaint(manager, source, others)):
        return
    # If apt fails without the others too, none of them is the cause.
    for file in () if _apt_complaint(manager, source, []) else others:
        if alone := _apt_complaint(manager, None, [file]):
            option = _APT_OPTION.search(alone)
            fault = f"gives one repository different values for {option[1]}" if option else "is malformed"
            raise _clash(f"apt cannot read its sources, as {file} {fault}. Correct or remove that file.")
        if option := _APT_OPTION.search(_apt_complaint(manager, source, [file])):
            raise _clash(
                f"apt cannot read its sources, as {file} conflicts with this repository over {option[1]}. "
                "Remove the repository from that file, or set this config to state: absent."
            )
    option = _APT_OPTION.search(complaint)
    cause = f"two others give one repository different values for {option[1]}" if option else "of another fault"
    raise _clash(f"apt cannot read its sources, because {cause}. Run apt-get update on the host to see it.")


def _apt_complaint(manager: Manager, source: RepositoryFile | None, others: Sequence[Path]) -> str:
    """Return why apt cannot read `source` with these files. They keep their names, since their order matters."""
    with tempfile.TemporaryDirectory() as parts:
        if source:
            Path(parts, Path(source.path).name).write_text(source.text)
        for file in others:
            if file != _APT_LIST:
                Path(parts, file.name).symlink_to(file)
        listed = _APT_LIST if _APT_LIST in others else "/dev/null"
        return manager.sources_complaint(f"-oDir::Etc::SourceList={listed}", f"-oDir::Etc::SourceParts={parts}")


def _clash(message: str) -> KeelError:
    return KeelError(reason="RefreshFailed", message=message)
