"""Let a role read the files that it wrote on `localhost`, which is the node, while Ansible reads the agent's files.

An absolute path is looked for in both. If both have it, the agent's wins until the run has done something on localhost,
and the node's from then on. The roles' own files always win. A relative path that Ansible cannot find is the node's
if a task on localhost has named it.
"""

import contextlib
import functools
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.plugins.lookup import LookupBase

from keel.errors import KeelError
from keel.host import enter, paths
from keel.registry import unsupported

Variables = Mapping[str, Any]
_USED_LOCALHOST = "keel-used-localhost"  # A file, since each task has a process of its own.
_START_OF_A_RELATIVE_PATH = re.compile(r"(?<![\w/.~-])(?:\./)?([\w.-]+)")


def root_of(variables: Variables) -> Path | None:
    """Return the node's root if the node stands in for localhost. Under a plain ansible-playbook it does not."""
    return Path(variables["keel_root"]) if "keel_role" in variables and "keel_root" in variables else None


def note_use_of_localhost(arguments: Iterable[object] = ()) -> None:
    with Path(constants.DEFAULT_LOCAL_TMP, _USED_LOCALHOST).open("a", errors="replace") as note:
        note.writelines(f"{word}\n" for each in arguments for word in _START_OF_A_RELATIVE_PATH.findall(str(each)))


def _named_on_localhost(variables: Variables, needle: object) -> Path | None:
    """Return the node's file at a relative path. Without the note, a role that lacks etc/motd would get the node's."""
    note, name = Path(constants.DEFAULT_LOCAL_TMP, _USED_LOCALHOST), str(needle).removeprefix("./")
    if not (root := root_of(variables)) or not note.exists() or name.split("/")[0] not in note.read_text().split():
        return None
    return _first_of(root, [f"/{name}"])  # Tasks start in /.


@functools.cache
def install_in_lookups() -> None:
    find = LookupBase.find_file_in_search_path

    @functools.wraps(find)
    def find_on_either(lookup: Any, myvars: Variables, subdir: str, needle: str, ignore_missing: bool = False) -> Any:
        if found := on_the_node(myvars, needle):
            return str(found)
        named = _named_on_localhost(myvars, needle)
        return find(lookup, myvars, subdir, needle, ignore_missing or bool(named)) or (named and str(named))

    LookupBase.find_file_in_search_path = find_on_either


def find_source(action: Any, variables: Variables, find: Callable[[str, str], str], kind: str, needle: str) -> str:
    """Find the `src` of an action such as copy, template, unarchive or script."""
    if not (found := on_the_node(variables, needle)):
        try:
            return find(kind, needle)
        except AnsibleError:
            if not (found := _named_on_localhost(variables, needle)):
                raise
    if not found.is_dir() or str(action._task.args.get("local_follow")).lower() in ("false", "no"):
        return str(found)
    # Ansible follows a directory's links by itself, so an absolute one would lead it to the agent's file.
    mirror = Path(tempfile.mkdtemp(dir=constants.DEFAULT_LOCAL_TMP), found.name or "root")
    _mirror(Path(variables["keel_root"]).resolve(), [found.resolve()], mirror)
    return str(mirror)


def on_the_node(variables: Variables, needle: object) -> Path | None:
    """Return where the agent can read the node's file of this name, if that is the one to read."""
    if not (root := root_of(variables)) or not isinstance(needle, str) or not needle.startswith(("/", "~")):
        return None
    own = os.path.normpath(os.path.expanduser(needle))
    used_localhost = os.path.exists(Path(constants.DEFAULT_LOCAL_TMP, _USED_LOCALHOST))
    if os.path.exists(own) and (not used_localhost or _is_within(own, _own_directories(variables))):
        return None
    return _first_of(root, dict.fromkeys((own, _in_the_nodes_home(own))))


def _first_of(root: Path, names: Iterable[str]) -> Path | None:
    for name in names:
        try:
            (found := paths.resolve(root, name)).stat()
        except (OSError, ValueError):
            continue
        if found.name == os.path.basename(name) or name == "/":
            return found
        link = Path(tempfile.mkdtemp(dir=constants.DEFAULT_LOCAL_TMP), os.path.basename(name))
        link.symlink_to(found)  # A copy into a directory is named after the link.
        return link
    return None


def fetch(action: Any, variables: Variables, run: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """Run `fetch` so that it writes on the node, where tasks on localhost look, and where the next run finds it."""
    root, dest = root_of(variables), action._task.args.get("dest")
    if not root or not isinstance(dest, str):
        return run()
    if not dest.startswith(("/", "~")) or _is_within(dest, _own_directories(variables)):
        return run() | {"keel_needs_restart": False}  # It goes beside the playbook, and ends with the run.
    if dest.startswith("/") and _is_in_a_directory_of_the_agents(root, dest):
        return run()
    note_use_of_localhost()
    name = _in_the_nodes_home(os.path.expanduser(dest)) if dest.startswith("~") else dest
    outside = str(paths.resolve(root, name))
    action._task.args["dest"] = outside + "/" * dest.endswith("/")
    try:
        result = run()
    finally:
        action._task.args["dest"] = dest
    if "dest" in result:
        fetched, result["dest"] = result["dest"], os.path.normpath(name + result["dest"].removeprefix(outside))
        if dest.startswith("/") and _nearest_directory(dest) != Path("/"):
            with contextlib.suppress(OSError):  # For `is exists` and the lookup pipe, which see only the agent's files.
                os.makedirs(os.path.dirname(result["dest"]), exist_ok=True)
                shutil.copyfile(fetched, result["dest"])
    return result


def _nearest_directory(path: str) -> Path:
    return next(each for each in (Path(path), *Path(path).parents) if os.path.isdir(each))


def _is_in_a_directory_of_the_agents(root: Path, path: str) -> bool:
    """Tell whether the path leads into a directory that the node lacks, such as a volume of the pod's."""
    return not paths.resolve(root, str(_nearest_directory(path))).exists()


def _in_the_nodes_home(path: str) -> str:
    """Return what the node makes of a path that began with ~."""
    home = os.path.expanduser("~")
    return enter.host_environment()["HOME"] + path.removeprefix(home) if _is_within(path, [home]) else path


def _own_directories(variables: Variables) -> list[str]:
    named = [variables[name] for name in ("role_path", "playbook_dir") if name in variables]
    searched = (*variables.get("ansible_search_path", ()), *constants.DEFAULT_ROLES_PATH, *constants.COLLECTIONS_PATHS)
    return [*named, *searched, constants.DEFAULT_LOCAL_TMP]


def _is_within(path: str, directories: Iterable[str]) -> bool:
    return any(Path(path).is_relative_to(directory) for directory in directories)


def _mirror(root: Path, trail: list[Path], mirror: Path) -> None:
    """Make a directory like the last of `trail`, with a link to each of its files as the node would find it."""
    mirror.mkdir()
    top = [mirror, *mirror.parents][len(trail) - 1].resolve()
    for entry in trail[-1].iterdir():
        name = f"/{entry.relative_to(root)}"
        found = paths.resolve(root, name)
        if found.is_dir() and not any(each.is_relative_to(found) for each in trail):
            _mirror(root, [*trail, found], mirror / entry.name)
        elif found.exists() and not found.is_dir():
            (mirror / entry.name).symlink_to(found)
        else:  # Ansible copies a broken or circular link as a link.
            (link := mirror / entry.name).symlink_to(entry.readlink())
            if link.exists() and not link.resolve().is_relative_to(top):
                message = f"Keel cannot follow the link {name}. Set remote_src: true, or local_follow: false."
                raise KeelError(reason=unsupported.REASON, message=message)
