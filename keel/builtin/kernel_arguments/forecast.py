"""The arguments that update-grub would give, found with no write. So a check asks for no drain that is in vain."""

import shlex
from pathlib import Path

from keel.boot import cmdline, lasting, machine, script
from keel.errors import KeelError

_MAIN = "/etc/default/grub"
_SHOW = r"""printf '\0%s %s' "$GRUB_CMDLINE_LINUX" "$GRUB_CMDLINE_LINUX_DEFAULT" >&3"""


def words(root: Path, own_path: str, text: str | None, wanted: cmdline.Wanted) -> list[str]:
    """Read GRUB's settings as grub-mkconfig does, with the text in place of the config's file.

    Raises:
        KeelError: They cannot be read, or one of them undoes what is wanted.
    """
    names = (name for name in machine.names_in(root, lasting.DIRECTORY) if name.endswith(".cfg") and name[0] != ".")
    files = [_MAIN, *sorted({own_path, *(f"{lasting.DIRECTORY}/{name}" for name in names)})]
    steps = (text or "" if path == own_path else "[ ! -e {0} ] || . {0}".format(shlex.quote(path)) for path in files)
    done = machine.run(root, ["/bin/sh", "-c", "exec 3>&1 >&2\n" + "".join(f"{step}\n{_SHOW}\n" for step in steps)])
    stages = done.stdout.split("\0")[1:]
    if len(stages) < len(files):
        message = f"The shell stops in {files[len(stages)]}: {machine.complaint(done)}. Make update-grub work."
        raise KeelError(reason="BootUpdateFailed", message=message)
    lines = list(map(_words, stages))
    if fault := wanted.fault(lines[-1]):
        holding = [number for number in range(files.index(own_path), len(files)) if not wanted.fault(lines[number])]
        cause = f"{files[holding[-1] + 1]} is read after Keel's file" if holding else "GRUB's settings have a --"
        advice = "Rename that file, or make it add to what is set" if holding else "Remove it from /etc/default"
        message = f"GRUB's default entry {fault}, since {cause}. {advice}."
        raise KeelError(reason="ArgumentsOverridden", message=message)
    return lines[-1]


def _words(text: str) -> list[str]:
    try:
        linux = script.parse("linux " + text.replace("\n", " "))[0]
    except ValueError:  # grub-mkconfig will refuse it, in its own words.
        return text.split()
    return [word.value for word in linux.words[1:] if not word.has_variable]
