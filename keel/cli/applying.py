"""The work of `keel apply`. The command imports it once the fork servers are loading."""

from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

from keel import logs
from keel.api.v1.nodeconfig import ConfigRef
from keel.cli import inputs, output
from keel.cli.bundle_files import Types
from keel.cli.inputs import Checked
from keel.cli.progress import ProgressLine
from keel.engine import warm
from keel.reconcile import local
from keel.reconcile.maintenance.local import LocalReboots
from keel.reconcile.outcome import Outcome
from keel.registry import catalog


def run(
    sources: tuple[str, ...],
    root: Path,
    *,
    facts_file: str | None,
    check: bool,
    diff: bool,
    no_restart: bool,
    reboot: bool,
    reboot_timeout: timedelta,
    state_dir: Path | None,
    allow_redirect_verify_drop: bool,
    always_run: bool,
    servers: warm.Servers | None,
    roles_paths: tuple[Path, ...],
    bundles: tuple[Path, ...],
    config_namespace: str | None,
    default_timeout: timedelta,
    output_format: str,
) -> None:
    logs.configure("text", level="warning")
    types = Types(catalog.load(roles_paths), bundles)
    checked = inputs.read_manifests(sources, types, config_namespace)
    facts = inputs.read_facts(facts_file, root)

    configs = [each.config for each in checked if each.config]
    stand_ins = {each.config.ref.key: each.inputs for each in checked if each.config}
    report = _Report(checked, check=check, as_text=output_format == "text")
    reboots = LocalReboots(root, state_dir) if configs and not check else None
    try:
        if reboots:
            reboots.before()
        if configs:
            local.apply(
                configs,
                root=root.absolute(),
                registry=types.registry,
                downloader=types.downloader,
                facts=facts,
                inputs_of=lambda config: stand_ins[config.ref.key],
                state_dir=state_dir.absolute() if state_dir else None,
                timeout=default_timeout,
                check=check,
                diff=diff,
                restart=not no_restart,
                reboot=reboot,
                always_run=always_run,
                allow_redirect_verify_drop=allow_redirect_verify_drop,
                servers=servers,
                on_start=report.start,
                on_outcome=report.add,
            )
    finally:
        report.progress.clear()
    if report.closed_pipe:
        raise report.closed_pipe
    if output_format == "json":
        output.result_json([_as_json(each, report.outcomes, with_diff=diff) for each in checked])
    if reboots and len(configs) == len(checked):
        if reboots.commit(report.outcomes):
            output.note("The trial boot is committed.")
        if reboot and reboots.reboot(configs, report.outcomes, reboot_timeout):
            output.note("The host is rebooting. Apply again once it is back, to verify the change.")
    output.exit_with(
        bad_input=len(configs) < len(checked),
        failed=any(outcome.result == "error" for outcome in report.outcomes.values()),
        differs=check and any(outcome.changed for outcome in report.outcomes.values()),
    )


class _Report:
    """Shows outcomes as they arrive, and keeps them."""

    def __init__(self, checked: Sequence[Checked], *, check: bool, as_text: bool) -> None:
        self.outcomes: dict[str, Outcome] = {}
        self.progress = ProgressLine()
        self.closed_pipe: BrokenPipeError | None = None
        self._valid = {each.config.ref.key: each for each in checked if each.config}
        self._positions = {key: position for position, key in enumerate(self._valid, 1)}
        self._check = check
        self._as_text = as_text

    def start(self, ref: ConfigRef) -> None:
        position = f"{self._positions[ref.key]}/{len(self._valid)}"
        self.progress.show(f"{'Checking' if self._check else 'Applying'} {ref.key} ({position})")

    def add(self, outcome: Outcome) -> None:
        self.outcomes[outcome.ref.key] = outcome
        self.progress.clear()
        try:
            self._show(outcome)
        except BrokenPipeError as error:  # A reader that leaves must not stop a pass between a write and its restart.
            self.closed_pipe = error

    def _show(self, outcome: Outcome) -> None:
        key = outcome.ref.key
        for warning in outcome.warnings:
            if not any(shown.endswith(warning) for shown in self._valid[key].warnings):
                output.warning(f"{key}: {warning}")
        if self._as_text:
            word, colour = self._label(outcome)
            text = f"{key}: {outcome.message}" if outcome.message else key
            output.message(text, label=word.ljust(9), colour=colour)
            if outcome.diff:
                output.diff(outcome.diff)
        elif outcome.result == "error":
            output.error(f"{key}: {outcome.message}")
        if outcome.result == "error" and outcome.detail.strip() not in outcome.message:
            output.detail(outcome.detail)

    def _label(self, outcome: Outcome) -> tuple[str, str]:
        if outcome.result == "error":
            return "failed", "red"
        if outcome.result == "skipped":
            return "skipped", "cyan"
        if outcome.reason == "Drifted":
            return "drifted", "yellow"
        if outcome.changed:
            return "differs" if self._check else "changed", "yellow"
        return "unchanged", "green"


def _as_json(checked: Checked, outcomes: dict[str, Outcome], *, with_diff: bool) -> dict[str, object]:
    if checked.config is None:
        item, diff = {"result": "error", "changed": False, "message": " ".join(checked.errors)}, ""
    else:
        outcome = outcomes[checked.config.ref.key]
        item, diff = {"result": outcome.result, "changed": outcome.changed, "message": outcome.message}, outcome.diff
        item |= {"rolledBack": True} if outcome.rolled_back else {}
        item |= {"rebootPending": True} if outcome.reboot_pending else {}
        item |= {"step": outcome.step} if outcome.step else {}
    return {**checked.identity, **item, **({"diff": diff} if with_diff else {})}
