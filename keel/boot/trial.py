"""The trial boot: pin what runs now, boot the change once, and keep it only if Keel comes back to commit it.

From the pin to the commit, any reset boots the pin. Each method orders its writes so that this holds after a crash
between any two, and so that it can then be repeated.

1. Pin: keel-good, with the running kernel, initrds and arguments, becomes GRUB's default entry.
2. Change: the lasting files are written, and the new grub.cfg is read back before it replaces the old.
3. Arm: just before the reboot, the default entry is copied to keel-trial and selected for one boot. A kernel that
   another program installs after this gets no trial.
4. Commit: the timer stops, the pin goes, and the live panic sysctls go back.

A trial is never booted twice. GRUB replays no journal, so the file system of /boot is frozen for a moment after each
write. The host holds:

    /boot/grub/custom.cfg                     the two entries, in a marked block
    /boot/grub/keel.env                       the trial that GRUB has yet to choose
    /boot/keel/                               hard links to the good kernel and initrds, or copies on FAT
    /etc/systemd/system/keel-trial*           the timer and two services, which start only in the trial's boot
    /var/lib/keel/boot/trial.json             version 1: the good boot, the earlier lasting files and the trial's ID
    /var/lib/keel/types/kernel_arguments/     version 1: names that a config has dropped, until the kernel agrees
"""

import dataclasses
import hashlib
from pathlib import Path
from typing import Literal

from keel.boot import cmdline, custom, good, grub, lasting, loaders, machine, record, timer
from keel.boot.menu import Entry
from keel.boot.record import Record, Snapshot
from keel.errors import KeelError
from keel.host import paths

State = Literal["none", "pinned", "armed", "booted", "fell_back", "not_started"]


class Trial:
    """It works from inside the host and from outside. Methods raise KeelError."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def state(self) -> State:
        """`armed` is still the same boot. `booted` is the trial's own, until a commit has ended."""
        return self._state(record.load(self._root))

    def is_guarding(self) -> bool:
        """Return whether a pin has outlived a failed trial. Only another trial then changes what boots."""
        found = record.load(self._root)
        return bool(found and not found.open and custom.block(self._root))

    def failed_kernel(self) -> str | None:
        """Return the default entry's release, if that very build has failed a trial and the pin still keeps it out."""
        found = record.load(self._root)
        if not found or not custom.block(self._root):
            return None
        has_failed = self._state(found) in ("fell_back", "not_started") or found.failed == self._default_build()
        return grub.default_kernel(self._root) if has_failed else None

    def check_supported(self) -> None:
        """Raise what `pin` would for this boot loader, with no write."""
        loaders.require_grub(self._root)
        if not machine.is_booted(self._root):
            raise _unsupported("the root is not booted")
        if obstacle := grub.obstacle_to_a_trial(self._root) or timer.obstacle(self._root):
            raise _unsupported(obstacle)
        if not self._is_in_force(record.load(self._root)):
            good.describe(self._root)

    def pin(self) -> None:
        """Make the running kernel, initrd and arguments the default entry, unless a pin is open."""
        found = record.load(self._root)
        if found and self._state(found) == "booted" and timer.is_marked(self._root, found.trial, "committed"):
            self.commit()
            found = record.load(self._root)
        state = self._state(found)
        if found and state == "booted":
            found.pinned_again = True
            record.save(self._root, found)
        elif state == "none":
            self.check_supported()
            guards = self.is_guarding()
            kept = found.good if found and self._is_in_force(found) and good.is_running(self._root) else None
            failed = found.failed if found and guards else ""
            self._pin(Record(kept or good.describe(self._root), self._snapshot(), guards=guards, failed=failed))
        elif found and state == "pinned":
            self._repair(found)

    def expect(self, config: str, wanted: cmdline.Wanted) -> None:
        """Note what the default entry must hold when the trial is armed. With no open pin, do nothing."""
        if (found := record.load(self._root)) and found.open:
            found.expected[config] = wanted
            record.save(self._root, found)

    def arm(self, seconds: float) -> None:
        """Select a copy of the generated default entry for the next boot, which has `seconds` to be committed.

        In the trial's own boot it arms a new trial, with the same pin. After a fallback it refuses.
        """
        found = record.load(self._root)
        state = self._state(found)
        if not found or state == "none":
            raise _not_started("nothing is pinned", "Run the config again")
        if state in ("fell_back", "not_started") or timer.is_marked(self._root, found.trial, "undoing"):
            raise _not_started("the last one has failed, and its files are not yet put back", "Run the config again")
        trial_id = found.trial if state == "armed" else timer.new_id()
        entry, added = grub.default_entry(self._root), timer.arguments(self._root, trial_id)
        self._require_fit(found, entry, added)
        if state == "pinned":
            self._repair(found)
        if state != "booted":
            found.panic = timer.panic_values(self._root)
        found.trial, found.armed_in = trial_id, machine.boot_id(self._root)
        found.tried, found.pinned_again = self._snapshot(), False
        timer.install(self._root, trial_id, seconds)
        record.save(self._root, found)
        custom.set_flag(self._root, trial_id)
        machine.settle(self._root, "/boot")  # The new kernel, and the flag, before the entry that names them.
        custom.publish(self._root, found.good.script + custom.trial(entry, trial_id, added))

    def commit(self) -> bool:
        """Keep what this boot has tried. Return False if the timer has won, or an open trial is not this boot."""
        found = record.load(self._root)
        state = self._state(found)
        if not found or state != "booted":
            return state == "none" or timer.is_marked(self._root, machine.booted(self._root).trial, "committed")
        if not timer.beat(self._root, found.trial):
            return False
        timer.stop(self._root)
        timer.put_back_panic(self._root, found.panic, found.good.words)
        if found.pinned_again and found.tried and found.tried != self._snapshot():
            # The later change is untried, so this boot becomes its pin.
            later = Record(good.describe(self._root), found.tried, expected=found.expected)
            self._pin(later)
            timer.remove(self._root)
        else:
            self._drop()
        return True

    def release(self) -> None:
        """Drop a pin for which nothing has changed. Any other stays."""
        found = record.load(self._root)
        state = self._state(found)
        if not found or state not in ("none", "pinned"):
            return
        if (state == "none" and not custom.block(self._root)) or self._default_is_good(found):
            self._drop()
        elif state == "pinned" and found.before == self._snapshot():
            self._guard(found) if found.guards else self._drop()

    def restore(self) -> None:
        """Put back the lasting files, and drop the pin unless the default entry is still not the good boot."""
        found = record.load(self._root)
        state = self._state(found)
        if not found or state in ("none", "booted"):
            return
        if state == "fell_back" or state == "not_started":
            found.outcome, found.failed = state, self._default_build()
        record.save(self._root, found)
        if custom.block(self._root):
            custom.publish(self._root, found.good.script)
        lasting.put_back(self._root, found.before.files)
        if found.before != self._snapshot():
            grub.regenerate(self._root)
        self._drop() if self._default_is_good(found) or not custom.block(self._root) else self._guard(found)

    def _state(self, found: Record | None) -> State:
        if not found or not found.open:
            return "none"
        if found.outcome or not found.trial:
            return found.outcome or "pinned"
        if machine.booted(self._root).trial == found.trial:
            return "booted"
        if timer.is_marked(self._root, found.trial, "committed"):  # The power went during the commit.
            return "pinned" if custom.block(self._root) else "none"
        if f"{cmdline.TRIAL}{found.trial}" not in custom.block(self._root):
            return "pinned"
        if machine.boot_id(self._root) == found.armed_in:
            return "armed"
        return "not_started" if custom.flag(self._root) == found.trial else "fell_back"

    def _pin(self, new: Record) -> None:
        """A block never lacks its record or its files."""
        record.save(self._root, new)
        try:
            good.keep(self._root, new.good)
            custom.publish(self._root, new.good.script)
        except KeelError:
            if not custom.block(self._root):
                good.prune(self._root, None)
                record.remove(self._root)
            raise
        good.prune(self._root, new.good)

    def _repair(self, found: Record) -> None:
        """Finish a pin that a crash cut short, or that someone has removed."""
        if self._is_in_force(found):
            custom.publish(self._root, found.good.script)
        else:
            self.check_supported()
            found.good = good.describe(self._root)
            self._pin(found)

    def _is_in_force(self, found: Record | None) -> bool:
        return bool(found and found.good.script in custom.block(self._root) and good.is_whole(self._root, found.good))

    def _guard(self, found: Record) -> None:
        custom.publish(self._root, found.good.script)
        custom.set_flag(self._root, "")
        timer.remove(self._root)
        record.save(self._root, Record(found.good, found.before, open=False, failed=found.failed))

    def _drop(self) -> None:
        machine.settle(self._root, "/boot")
        custom.publish(self._root, "")
        custom.set_flag(self._root, "")
        good.prune(self._root, None)
        timer.remove(self._root)
        record.remove(self._root)

    def _default_is_good(self, found: Record) -> bool:
        """Lasting files that have changed would reach the entry at the next update-grub."""
        entry, files = grub.default_entry(self._root), lasting.read_all(self._root)
        wanted = (lasting.parse(text) for path, text in files.items() if text != found.before.files.get(path))
        holds = not any(each.fault(found.good.words) for each in wanted)
        return holds and good.is_booted_by(self._root, found.good, entry)

    def _default_build(self) -> str:
        if not machine.exists(self._root, kernel := grub.file_of(grub.default_entry(self._root).kernel)):
            return kernel
        status = paths.resolve(self._root, kernel).stat()
        return f"{kernel} {status.st_size} {status.st_mtime_ns}"

    def _snapshot(self) -> Snapshot:
        """An initrd is left out. Many a package rebuilds it, and asks for no reboot that would end the pin."""
        entry, stamp = grub.default_entry(self._root), None
        if machine.exists(self._root, kernel := grub.file_of(entry.kernel)):
            status = paths.resolve(self._root, kernel).stat()
            stamp = (status.st_size, status.st_mtime_ns)
        digest = hashlib.sha256(ascii((entry.kernel, stamp, entry.command_lines)).encode()).hexdigest()
        return Snapshot(lasting.read_all(self._root), digest)

    def _require_fit(self, found: Record, entry: Entry, added: list[str]) -> None:
        if obstacle := grub.obstacle_to_a_trial(self._root) or timer.obstacle(self._root):
            raise _unsupported(obstacle)
        shared = lasting.shared_names(lasting.read_all(self._root))
        for config, noted in found.expected.items():
            wanted = dataclasses.replace(noted, unordered=shared)
            if fault := next(filter(None, map(wanted.fault, entry.command_lines)), ""):
                cause = f"GRUB's default entry {fault}, against the NodeConfig {config}"
                raise _not_started(cause, f"Look in {lasting.DIRECTORY} for a file that overrides Keel's")
        for path in map(grub.file_of, (entry.kernel, *entry.initrds)):
            if not machine.exists(self._root, path):
                raise _not_started(f"GRUB's default entry needs {path}, which is missing", "Run update-grub")
        if cmdline.size([*entry.linux.values, *added]) > cmdline.MOST_BYTES:
            raise _not_started(f"its command line would be over {cmdline.MOST_BYTES} bytes", "Remove some arguments")


def _unsupported(cause: str) -> KeelError:
    message = f'No trial boot is possible, since {cause}. Change that, or set trial: "false".'
    return KeelError(reason="UnsupportedBootloader", message=message)


def _not_started(cause: str, advice: str) -> KeelError:
    return KeelError(reason="TrialNotStarted", message=f"Keel starts no trial boot, since {cause}. {advice}.")
