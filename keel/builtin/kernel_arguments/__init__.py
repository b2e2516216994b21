"""The type kernel_arguments: keep arguments on the kernel's command line, or off it."""

import functools
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from keel.boot import cmdline, grub, lasting, loaders, machine, timer
from keel.boot.menu import Entry
from keel.boot.trial import Trial
from keel.builtin.kernel_arguments import forecast, rules
from keel.builtin.shared import records
from keel.builtin.shared.report import Report
from keel.errors import KeelError
from keel.state import store

SIGNAL = "kernel-arguments"
_RECORDS = "kernel_arguments"

CommandLines = Sequence[Sequence[str]]


def ensure(
    report: Report, config: str, present: Sequence[str], absent: Sequence[str], trial: bool, may_reboot: bool
) -> None:
    """With no arguments it takes back what the config has set, which is its revert."""
    wanted = rules.parse(present, absent)
    loaders.require_grub(report.root)
    wanted = rules.among(wanted, config, lasting.read_all(report.root))
    if machine.is_booted(report.root):
        _Change(report, config, wanted, trial, may_reboot).run()
        return
    text = lasting.render(config, wanted)
    report.write(lasting.path_of(config), text.encode() if text else None, restart=False)
    if report.changed:
        report.warn("The root is not booted, so its grub.cfg is as it was. Run update-grub in it.")


@dataclass
class _Change:
    report: Report
    config: str
    wanted: cmdline.Wanted
    wants_trial: bool
    may_reboot: bool

    def __post_init__(self) -> None:
        self._root, self._path = self.report.root, lasting.path_of(self.config)
        self._trial, self._running = Trial(self._root), machine.booted(self._root).words
        self._old, self._new = machine.read(self._root, self._path), lasting.render(self.config, self.wanted)
        self._name = self.config.replace("/", "_")
        self._stored = records.load(self._root, _RECORDS, self._name)

    def run(self) -> None:
        lines: CommandLines = grub.default_entry(self._root).command_lines
        unfinished = self._stored is not None and not self._stored.get("generated")
        is_stale = self._old != self._new or unfinished or any(map(self.wanted.fault, lines))
        if is_stale:
            lines = [forecast.words(self._root, self._path, self._new, self.wanted)]
            self._require_fit(lines)
        had_pin = self._trial.state() != "none"
        self._prepare_for(lines)
        if is_stale and self.report.check:
            self._write(self._new)
            self.report.add(f"generate {grub.CONFIG}\n", restart=False)
        elif is_stale:
            lines = self._generate(had_pin=had_pin)
        difference = self._difference(lines)
        if not self.report.check:
            self._trial.expect(self.config, self.wanted)
            self._remember(self._dropped if difference else (), generated=True)
        if difference:
            is_trial = self.wants_trial or self._trial.state() != "none"
            self.report.request_reboot(SIGNAL, f"The running kernel's command line {difference}.", trial=is_trial)

    @functools.cached_property
    def _dropped(self) -> set[str]:
        """The names that the config has let go of. Until a reboot, the kernel may still have its values for them."""
        names = set((self._stored or {}).get("dropped", ()))
        if self._old != self._new:
            names |= lasting.parse(self._old).names
        return names - set(map(cmdline.name, self.wanted.present))

    def _difference(self, lines: CommandLines) -> str:
        """Return what a boot with these arguments would put right."""
        if fault := self.wanted.fault(self._running):
            return fault
        for name in sorted(self._dropped):
            now, later = cmdline.named(self._running, {name}), [cmdline.named(words, {name}) for words in lines]
            if now not in later:
                return f"still has {' '.join(now)}" if now else f"lacks {' '.join(later[0])}"
        return ""

    def _prepare_for(self, lines: CommandLines) -> None:
        """If these arguments need a reboot, refuse what cannot be tried, or else pin this boot."""
        if not self._difference(lines):
            return
        if not self.wants_trial:
            if self._trial.is_guarding():
                message = (
                    "A failed trial boot has left this node pinned to its last good boot, so a reboot would change "
                    'nothing. Set trial: "true", or remove Keel\'s block from /boot/grub/custom.cfg.'
                )
                raise KeelError(reason="BootPinned", message=message)
            return
        self._trial.check_supported()
        if not self.may_reboot:
            message = 'New kernel arguments get a trial boot, and Keel may not reboot. Use --reboot, or trial: "false".'
            raise KeelError(reason="RebootRequired", message=message)
        if self._trial.is_guarding() and (release := self._trial.failed_kernel()):
            self.report.notices.append(
                f"The trial will boot the kernel {release}, which has failed one. Remove it, to try the good kernel."
            )
        if not self.report.check:
            self._trial.pin()

    def _generate(self, *, had_pin: bool) -> CommandLines:
        """Write the lasting file and grub.cfg. If the second cannot be had, the first is put back."""
        before = machine.read(self._root, grub.CONFIG)
        try:
            self._remember(self._dropped, generated=False)
            self._write(self._new)
            grub.regenerate(self._root, self._approve)
        except KeelError:
            if machine.read(self._root, grub.CONFIG) == before:
                self._write(self._old)
                self.report.changes.clear()
                stored: store.Fields = self._stored if self._stored is not None else {"generated": True}
                self._remember(stored.get("dropped", ()), generated=bool(stored.get("generated")))
                if not had_pin:
                    self._trial.release()
            raise
        if self.report.changed or machine.read(self._root, grub.CONFIG) != before:
            self.report.add(f"generate {grub.CONFIG}\n", restart=False)
        return grub.default_entry(self._root).command_lines

    def _approve(self, entry: Entry) -> None:
        self._require_fit(entry.command_lines, entry.kernel)
        if self._trial.state() == "none":  # The forecast saw no need for a reboot, and may have been wrong.
            self._prepare_for(entry.command_lines)

    def _require_fit(self, lines: CommandLines, kernel: str = "") -> None:
        added = timer.arguments(self._root, timer.new_id()) if self.wants_trial else []
        for words in lines:
            if fault := self.wanted.fault(words):
                message = (
                    f"GRUB's default entry {fault}, whatever {self._path} says. "
                    "Check GRUB_DEFAULT, and the scripts in /etc/grub.d."
                )
                raise KeelError(reason="ArgumentsOverridden", message=message)
            if self.wanted.present and cmdline.size([kernel, *words, *added]) > cmdline.MOST_BYTES:
                message = f"The kernel's command line would be over {cmdline.MOST_BYTES} bytes. Remove some arguments."
                raise KeelError(reason="InvalidParam", message=message)

    def _write(self, text: str | None) -> None:
        self.report.write(self._path, None if text is None else text.encode(errors="surrogateescape"), restart=False)

    def _remember(self, dropped: Collection[str], *, generated: bool) -> None:
        if dropped or not generated:
            records.save(self._root, _RECORDS, self._name, dropped=sorted(dropped), generated=generated)
        else:
            records.drop(self._root, _RECORDS, self._name)
