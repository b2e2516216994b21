"""Put back live values and modules. What the kernel will not take back ends with the next boot."""

from pathlib import Path

from keel.builtin.kernel_module import modprobe
from keel.builtin.kernel_module.initramfs import Initramfs
from keel.builtin.shared.kernel import values
from keel.builtin.shared.kernel.change import Change
from keel.builtin.shared.kernel.memory import Memory
from keel.builtin.shared.progress import Progress
from keel.errors import KeelError
from keel.host import paths
from keel.state import revert_notes


def undo(progress: Progress, root: Path) -> None:
    _restore_values(progress, root)
    modules = revert_notes.current.of_kind("module")
    for name, note in modules.items():
        _restore_module(progress, root, name, loaded=note.found)
    if modules or revert_notes.current.data.type == "kernel_module":  # The files in modprobe.d are back by now.
        initramfs = Initramfs(change := Change(root))
        if advice := initramfs.rebuild(initramfs.outdated(None, {})):
            progress.kept.append(advice)
        progress.changes += [change.diff] * change.changed


def _restore_values(progress: Progress, root: Path) -> None:
    # In the order in which they were set, since a sysctl such as ip_forward resets those that follow it.
    found = {place: note.found for place, note in reversed(revert_notes.current.of_kind("value").items())}
    if not found:
        return
    files = {place: paths.resolve(root, place) for place in found}
    before = {place: values.read(file) for place, file in files.items()}
    stuck = values.restore({files[place]: value for place, value in found.items() if value is not None})
    memory = Memory(root)
    for place, file in files.items():
        now = values.read(file)  # A file goes with its module or its device.
        if file in stuck or (found[place] is None and now is not None):
            progress.kept.append(f"The kernel does not take back the earlier value of {place}. Reboot the node.")
        if now != before[place]:
            progress.changes.append(f"set {place}\n")
        memory.forget(place)
    memory.save()


def _restore_module(progress: Progress, root: Path, name: str, *, loaded: bool) -> None:
    now = modprobe.loaded(root)
    if (name in now) == loaded:
        return
    if now.get(name):
        progress.kept.append(f"The module {name} is in use, so it stays loaded until the node reboots.")
        return
    verb, act = ("load", modprobe.load) if loaded else ("unload", modprobe.unload)
    complaint = act(root, name)
    if (name in modprobe.loaded(root)) != loaded:
        raise KeelError(reason="ModprobeFailed", message=f"Cannot {verb} {name}: {complaint}. See dmesg on the node.")
    progress.changes.append(f"{verb} {name}\n")
