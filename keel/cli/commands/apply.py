from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

import click

from keel import logs
from keel.api.v1.nodeconfig import ConfigRef
from keel.cli import inputs, options, output
from keel.cli.bundle_files import Types
from keel.cli.inputs import Checked
from keel.cli.progress import ProgressLine
from keel.engine import warm
from keel.reconcile import local
from keel.reconcile.maintenance.local import LocalReboots
from keel.reconcile.outcome import Outcome
from keel.registry import catalog


@click.command("apply")
@options.sources
@click.option(
    "--root",
    type=options.DIRECTORY,
    metavar="DIR",
    required=True,
    help="The host's root: an empty directory for a trial, or / for this machine.",
)
@options.facts_file
@click.option("--check", is_flag=True, help="Change and restart nothing. Exit with 3 if something would change.")
@click.option("--diff", is_flag=True, help="Show each change as a unified diff.")
@click.option(
    "--no-restart",
    is_flag=True,
    help="Leave spec.services alone after a change. A health check then waits for the restart, "
    "and a config with services and a rollback is refused.",
)
@click.option(
    "--reboot",
    is_flag=True,
    help="Reboot the host at the end, if a config allows that and needs it, and none has failed. "
    "After a trial boot, apply again to commit it.",
)
@options.time_span("--reboot-timeout", "15m", help="How long a reboot may wait, and a trial boot may last.")
@click.option(
    "--state-dir",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="For the journal and the lock. Defaults to var/lib/keel under the root.",
)
@options.allow_redirect_verify_drop
@options.always_run
@options.engine
@options.roles_path
@options.bundles
@options.config_namespace
@options.time_span("--default-timeout", "10m", help="The longest that a run may take.")
@options.output_format
def command(
    sources: tuple[str, ...],
    root: Path,
    facts_file: str | None,
    check: bool,
    diff: bool,
    no_restart: bool,
    reboot: bool,
    reboot_timeout: timedelta,
    state_dir: Path | None,
    allow_redirect_verify_drop: bool,
    always_run: bool,
    engine: str,
    roles_paths: tuple[Path, ...],
    bundles: tuple[Path, ...],
    config_namespace: str | None,
    default_timeout: timedelta,
    output_format: str,
) -> None:
    """Apply NodeConfigs once to a host, with no cluster.

    This is the agent's own code, with files in place of the API server. A config whose nodeSelector does not match
    the labels in the facts is skipped. A bad document does not keep the others from being applied,
    unless it is a KeelConfig: those among the files stand in for the cluster's.
    It heeds no maintenance window or budget, and never drains.
    """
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
                servers=warm.Servers() if engine == "warm" else None,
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
            output.result(f"{key}: {outcome.message}" if outcome.message else key, label=word.ljust(9), colour=colour)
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
