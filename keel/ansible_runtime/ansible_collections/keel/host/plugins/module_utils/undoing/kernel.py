"""Put back live values and modules. What the kernel will not take back ends with the next boot."""

import os
from pathlib import Path

from keel.errors import KeelError
from keel.host import notebook, paths

from ..kernel import modprobe, values
from ..kernel.change import Change
from ..progress import Progress


def undo(progress: Progress, root: Path) -> None:
    # In the order in which they were set, since a sysctl such as ip_forward resets those that follow it.
    for place, note in reversed(notebook.current.of_kind("value").items()):
        change = Change(root)
        try:
            if os.path.isfile(file := paths.resolve(root, place)):  # It goes with its module or its device.
                values.ensure(change, file, place, note.found)
        except KeelError:
            progress.kept.append(f"The kernel does not take back the earlier value of {place}. Reboot the node.")
        progress.changes += [f"set {place}\n"] * change.changed
    for name, note in notebook.current.of_kind("module").items():
        _restore_module(progress, root, name, loaded=note.found)


def _restore_module(progress: Progress, root: Path, name: str, *, loaded: bool) -> None:
    now = modprobe.loaded(root)
    if (name in now) == loaded:
        return
    if now.get(name):
        progress.kept.append(f"The module {name} is in use, so it stays loaded until the node reboots.")
        return
    complaint = modprobe.run(root, *([] if loaded else ["-r"]), name)
    if (name in modprobe.loaded(root)) != loaded:
        message = f"Cannot {'load' if loaded else 'unload'} {name}: {complaint}. See dmesg on the node."
        raise KeelError(reason="ModprobeFailed", message=message)
    progress.changes.append(f"modprobe {'' if loaded else '-r '}{name}\n")
