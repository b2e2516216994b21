"""Set files of /proc/sys and /sys: all of a config's values, or none."""

import contextlib
import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from keel.builtin.shared.kernel import headroom, spelling
from keel.builtin.shared.kernel.memory import Memory
from keel.builtin.shared.report import Report
from keel.errors import KeelError
from keel.host import diffs, paths
from keel.state import revert_notes

_UNSET = "(not set)"
_MATCHED = "matched"  # What is left in the note on a file that a pattern found.
_NOT_SETTINGS = ("stat_refresh", "ns_last_pid", "binfmt_misc")  # An action, a counter and an automount.


@dataclass(frozen=True)
class Setting:
    file: Path
    name: str
    wanted: str
    matched: bool = False  # A pattern found it, so it may go at any moment, as a pod's interface does.
    optional: bool = False  # If the kernel refuses it, that is only a warning.

    @property
    def is_gone(self) -> bool:
        return self.matched and not self.file.exists()


class Values:
    """Sets one config's live values, and learns how the kernel shows them."""

    def __init__(self, report: Report, config: str) -> None:
        self._report = report
        self._config = config
        self._memory = Memory(report.root)
        self._held: dict[str, tuple[str, str]] = {}
        self._refused: dict[str, tuple[str, str]] = {}
        self._written: list[Path] = []
        self._skipped: set[Setting] = set()

    def want(self, settings: Iterable[Setting]) -> None:
        revert_notes.current.want(*(self._subject(each.file) for each in settings))

    def holds(self, setting: Setting) -> bool:
        if setting in self._skipped:
            return True
        path, shown = self._path(setting.file), _read_setting(setting)
        if shown is None:
            return setting.is_gone
        if not spelling.is_same(setting.file.name, shown, setting.wanted):
            learnt = self._held.get(path) == (setting.wanted, shown)
            if not (learnt or self._memory.shows_as(path, setting.wanted, shown)):
                return False
            self._report.warn(f'The kernel shows "{setting.wanted}" for {setting.name} as "{shown}".')
        self._held[path] = setting.wanted, shown
        return True

    def knows(self, setting: Setting) -> bool:
        """Return whether an earlier run has seen how the kernel shows this value."""
        return self._memory.knows(self._path(setting.file), setting.wanted)

    def learn(self, setting: Setting) -> bool:
        """The kernel has been given the value: take what it shows for its spelling, unless it has altered it."""
        shown = _read_setting(setting)
        if shown is None or spelling.is_altered(setting.file.name, shown, setting.wanted):
            return False
        self._held[self._path(setting.file)] = setting.wanted, shown
        return self.holds(setting)

    def ensure(self, settings: Sequence[Setting]) -> None:
        """Write those that differ, in order, and read them back. If one is refused, put back all that has moved."""
        self.want(settings)
        self._forget_what_has_gone()
        differing = [each for each in settings if not self.holds(each)]
        for setting in differing:
            if not is_writable(setting.file):
                self._refuse(
                    setting, f"{setting.name} is read-only, and the kernel has another value for it. Leave it out."
                )
            elif self._report.check and self._was_refused(setting):  # A real run tries it again.
                self._refuse(setting, f'The kernel did not take "{setting.wanted}" for {setting.name} in the last run.')
            headroom.require(self._report.root, setting.file, setting.name, setting.wanted, read(setting.file))
        differing = [each for each in differing if each not in self._skipped]
        if self._report.check:
            for setting in differing:
                report_live(self._report, setting.name, _text(read(setting.file)), setting.wanted)
        elif differing:
            # Writing one file can set others: its neighbours, and those of other configs wherever they are.
            others = [paths.resolve(self._report.root, path) for path in sorted(self._memory.paths())]
            files = dict.fromkeys(
                [
                    *(each.file for each in settings),
                    *_neighbours(self._report.root, (each.file for each in differing)),
                    *others,
                ]
            )
            before = {file: read(file) for file in files}
            try:
                self._write_all(settings)
            except KeelError as error:
                stuck = restore({file: spelling.to_write(shown) for file, shown in before.items() if shown is not None})
                stuck += [each.file for each in settings if before[each.file] is None and read(each.file) is not None]
                if stuck:
                    error.message += f" Keel could not put back {self._path(stuck[0])}."
                raise
            finally:
                self._note_effects(settings, before)

    def remember(self) -> None:
        """Store how the kernel shows the values that hold, in place of the config's earlier ones."""
        if not self._report.check:
            self._memory.replace(self._config, self._held, self._refused)
            try:
                self._memory.save()
            except KeelError as error:  # It costs a later run one more write.
                self._report.warn(error.message)

    def _write_all(self, settings: Sequence[Setting]) -> None:
        for setting in settings:
            if self.holds(setting):
                continue
            before = read(setting.file)
            found = None if before is None else spelling.to_write(before)
            revert_notes.current.keep(self._subject(setting.file), found, left=_MATCHED if setting.matched else None)
            self._written.append(setting.file)
            refusal = _write(setting.file, setting.wanted)
            if refusal or not self.learn(setting):
                cause = refusal or f': it gave "{_text(read(setting.file))}"'
                message = (
                    f'The kernel did not take "{setting.wanted}" for {setting.name}{cause}. '
                    "Check that the value is allowed, and that the setting can be written."
                )
                if setting.optional and before is not None and restore({setting.file: spelling.to_write(before)}):
                    raise KeelError(reason="KernelValueRefused", message=" ".join(message.split()))
                self._refuse(setting, " ".join(message.split()))
                self._refused[self._path(setting.file)] = setting.wanted, _text(read(setting.file))
        for setting in settings:
            if not self.holds(setting):
                message = f"Setting a later key changed {setting.name} again. Put it last, or remove one of the two."
                raise KeelError(reason="KernelValueRefused", message=message)

    def _was_refused(self, setting: Setting) -> bool:
        shown = _text(read(setting.file))
        return setting.optional and self._memory.was_refused(self._path(setting.file), setting.wanted, shown)

    def _forget_what_has_gone(self) -> None:
        """A pattern finds each pod's interface, and a node has thousands of those over time."""
        matched = (path for path, note in revert_notes.current.of_kind("value").items() if note.left == _MATCHED)
        gone = [path for path in matched if not paths.resolve(self._report.root, path).exists()]
        revert_notes.current.drop(*(f"value:{path}" for path in gone))

    def _refuse(self, setting: Setting, message: str) -> None:
        if setting.optional:
            self._report.warn(message)
        elif not setting.is_gone:
            raise KeelError(reason="KernelValueRefused", message=message)
        self._skipped.add(setting)

    def _note_effects(self, settings: Sequence[Setting], before: Mapping[Path, str | None]) -> None:
        moved = {file: now for file, shown in before.items() if (now := read(file)) != shown}
        for setting in settings:
            if setting.file in moved and not setting.is_gone:
                report_live(self._report, setting.name, _text(before[setting.file]), _text(moved[setting.file]))
        for file in moved:
            if (shown := before[file]) is None or not file.exists():
                continue
            self._report.undone |= self._memory.keepers(self._path(file), shown) - {self._config}
            # vm.dirty_bytes zeroes vm.dirty_ratio, and goes back only by way of that.
            twin = next((each for each in self._written if _are_twins(each, file)), None)
            if twin and file not in self._written:
                revert_notes.current.keep(self._subject(file), spelling.to_write(shown), alias=self._subject(twin))
            elif file not in self._written:
                revert_notes.current.keep_for_a_rollback(self._subject(file), spelling.to_write(shown))

    def _path(self, file: Path) -> str:
        return f"/{file.relative_to(self._report.root)}"

    def _subject(self, file: Path) -> str:
        return f"value:{self._path(file)}"


def revert(report: Report) -> None:
    """Put back the live values that sysctl, sysfs and kernel_module set. Any that stay end with the next boot."""
    root = report.root
    # In the order in which they were set, since a sysctl such as ip_forward resets those that follow it.
    found = {path: note.found for path, note in reversed(revert_notes.current.of_kind("value").items())}
    if not found:
        return
    files = {path: paths.resolve(root, path) for path in found}
    before = {path: read(file) for path, file in files.items()}
    earlier = {files[path]: value for path, value in found.items() if value is not None}
    if revert_notes.current.data.rollback == "running":  # Going back can reset a value that the change left alone.
        others = (file for file in _neighbours(root, files.values()) if file not in files.values())
        earlier |= {file: spelling.to_write(shown) for file in others if (shown := read(file)) is not None}
    stuck = restore(earlier)
    memory = Memory(root)
    for path, file in files.items():
        now = read(file)  # A file goes with its module or its device.
        if file in stuck or (found[path] is None and now is not None):
            report.kept.append(f"The kernel does not take back the earlier value of {path}. Reboot the node.")
        if now != before[path]:
            report.add(f"set {path}\n")
        memory.forget(path)
    memory.save()


def report_live(report: Report, name: str, before: str, after: str) -> None:
    report.add(diffs.unified(f"{name} (live)", f"{before}\n".encode(), f"{after}\n".encode()))


def read(file: Path) -> str | None:
    """Return None for a file that shows nothing, as some do until they are set."""
    try:
        return file.read_bytes().decode(errors="replace").strip()
    except OSError:
        return None


def is_writable(file: Path) -> bool:
    with contextlib.suppress(OSError):  # It goes with its device.
        return file.stat().st_mode & 0o600 == 0o600
    return False


def restore(earlier: Mapping[Path, str]) -> list[Path]:
    """Write back those that differ, and return those that the kernel does not take back."""

    def differs(file: Path) -> bool:
        return (shown := read(file)) is not None and not spelling.is_same(file.name, shown, earlier[file])

    # Twice, since one value can reset another, or be allowed only once another is back.
    for file in (*earlier, *earlier):
        if differs(file):
            _write(file, earlier[file])
    return list(filter(differs, earlier))


def _neighbours(root: Path, files: Iterable[Path]) -> list[Path]:
    """Return the sysctls of the same parts of the kernel. Under /sys, even reading a file can be an action."""
    parts = (re.match(r"/proc/sys/(net/)?[^/]+/", f"/{file.relative_to(root)}") for file in files)
    trees = {paths.resolve(root, part[0]) for part in parts if part}
    return sorted(file for tree in trees for file in _settings_below(tree))


def _settings_below(tree: Path) -> Iterator[Path]:
    for parent, directories, names in os.walk(tree):
        directories[:] = [name for name in directories if name not in _NOT_SETTINGS]
        yield from filter(is_writable, (Path(parent, name) for name in names if name not in _NOT_SETTINGS))


def _read_setting(setting: Setting) -> str | None:
    try:
        mode = setting.file.stat().st_mode
    except FileNotFoundError:
        return None
    if not mode & stat.S_IRUSR:
        message = f"{setting.name} is write-only, so it is an action and no setting. Use the type script for it."
        raise KeelError(reason="KernelValueRefused", message=message)
    if not os.access(setting.file, os.R_OK) and not setting.is_gone:
        raise KeelError(reason="KernelValueRefused", message=f"Cannot read {setting.name}. Run Keel as root.")
    return read(setting.file)


def _write(file: Path, value: str) -> str:
    """Return the kernel's complaint."""
    try:
        descriptor = os.open(file, os.O_WRONLY | os.O_TRUNC)
        try:
            os.write(descriptor, f"{value}\n".encode())  # The kernel takes each write for a whole value.
        finally:
            os.close(descriptor)
    except OSError as error:
        return f" ({error.strerror})"
    return ""


def _are_twins(one: Path, other: Path) -> bool:
    return one.parent == other.parent and one.name.split("_")[0] == other.name.split("_")[0]


def _text(shown: str | None) -> str:
    return _UNSET if shown is None else shown
