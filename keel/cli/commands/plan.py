import contextlib
import signal
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

import click

from keel import logs
from keel.api.v1 import nodeplan
from keel.api.v1.nodeconfig import NodeConfig
from keel.cli import (
    cluster,
    home,
    inputs,
    keelconfig_change,
    keelconfig_files,
    maintenance_text,
    options,
    output,
    tables,
)
from keel.cli.bundle_files import Types
from keel.cli.cluster import Target
from keel.cli.progress import ProgressLine
from keel.errors import InputError
from keel.fleet import lookup
from keel.fleet.preview import change, impact, roles, summary
from keel.fleet.preview.change import Part
from keel.fleet.preview.impact import Impact
from keel.fleet.preview.inquiry import Answers, Inquiry
from keel.fleet.preview.subjects import KeelConfigChange
from keel.fleet.preview.summary import Forecast, Group
from keel.fleet.status.poll import Poller
from keel.kube.client import Client
from keel.manifests import Manifests
from keel.reconcile.select import digests
from keel.registry import catalog
from keel.registry.catalog import Registry

_WORDS = {
    "failed": ("would fail", "red"),
    "changed": ("would change", "yellow"),
    "unknown": ("unknown", "magenta"),
    "waiting": ("would wait", "magenta"),
    "drifted": ("drifted", "yellow"),
    "released": ("would stop matching", "cyan"),
    "skipped": ("skipped", "cyan"),
    "unchanged": ("unchanged", "green"),
}
_ORIGINS = {"new": " (new)", "existing": "", "affected": " (not in the files, but affected)"}


@click.command("plan")
@options.sources
@options.time_span(
    "--timeout", "2m", help="How long to wait for the nodes, at most 1h. Those that have not answered are unknown."
)
@options.roles_path
@options.bundles
@options.config_namespace
@cluster.of_manifests
@options.output_format
def command(
    sources: tuple[str, ...],
    timeout: timedelta,
    roles_paths: tuple[Path, ...],
    bundles: tuple[Path, ...],
    config_namespace: str | None,
    target: Target,
    output_format: str,
) -> None:
    """Show what applying the files would do to each node.

    The agents check them, and change nothing. It exits with 1 if a node would fail, with 3 if one would change or is
    unknown, and with 0 only if nothing would change. KeelConfigs and ConfigMaps among the files take the place of
    the cluster's, and every NodeConfig that they affect is checked. For configs with a disruption it counts the
    drains and reboots, and shows the next window and the pods that would block a drain.
    """
    if timeout > nodeplan.LONGEST_LIFE:
        raise click.BadParameter("It can be 1h at most.", param_hint="--timeout")
    logs.configure("text", level="warning")
    scope = target.connect()
    location = home.keelconfigs(scope.client, config_namespace)
    loaded, _ = inputs.load(sources, location.namespace, scope.namespace)
    transition = keelconfig_change.change(scope.client, location, loaded)
    if transition is None:
        raise InputError(reason="InvalidKeelConfig", message="The KeelConfigs do not load, so nothing was checked.")
    registry = catalog.load(roles_paths)
    types = Types(registry, bundles)
    configs = _sound_configs(loaded, transition, types)
    stand_ins = loaded.stand_ins_at(transition.after) | types.for_a_plan()
    parts, closed = change.parts(scope.client, configs, stand_ins, transition)
    if not (parts or loaded.documents):
        if all(each.namespace != location.namespace for each in loaded.keelconfigs):
            fault = "found no NodeConfig, and nothing that one uses. Check -f and the namespace."
            raise InputError(reason="NoNodeConfig", message=f"{', '.join(sources)}: {fault}")
        if not closed:
            output.note("These KeelConfigs change nothing for any NodeConfig.")
    if closed:
        output.warning(f"You may not list NodeConfigs in {lookup.some(closed)}, so some are not checked.")
    nodes = Poller(scope.client).nodes()
    if nodes is None:
        message = "You may not list Nodes. Ask for a ClusterRoleBinding to keel-configure-nodes."
        raise InputError(reason="Forbidden", message=message)

    answers = _ask(scope.client, parts, summary.awaited(parts, nodes), timeout)
    forecasts = summary.forecasts(parts, nodes, answers)
    cost = impact.of(forecasts, impact.disruptive(parts, transition.after), transition, nodes, scope.client.now())
    cost = cost and impact.with_blockers(scope.client, cost, transition)
    _print(forecasts, cost, len(nodes), output_format)
    if cost:
        _note_maintenance(cost, transition)
    _warn_of_other_roles(parts, forecasts, registry)
    output.exit_with(
        bad_input=len(configs) < len(loaded.documents),
        failed=any(each.count("failed") for each in forecasts),
        differs=bool(closed) or transition.is_broken or any(each.may_change for each in forecasts),
    )


def _print(forecasts: Sequence[Forecast], cost: Impact | None, all_nodes: int, output_format: str) -> None:
    if output_format == "json":
        keys, totals = (cost.configs, {"maintenance": cost.to_json()}) if cost else ((), {})
        output.result_json([each.to_json() | (totals if each.key in keys else {}) for each in forecasts])
        return
    for each in forecasts:
        _show(each, all_nodes)
    if cost:
        maintenance_text.impact(cost)


def _note_maintenance(cost: Impact, transition: KeelConfigChange) -> None:
    was_on = transition.before and transition.before.spec.maintenance is not None
    if cost.enabled is None:
        output.note("The KeelConfigs are not known, so neither are the windows, or whether maintenance is on.")
    elif not cost.enabled:
        state = "These files turn maintenance off" if was_on else "Maintenance is off"
        fix = "Set spec.maintenance in a KeelConfig; {} takes the defaults."
        output.note(f"{state}, so these nodes would wait. {fix}")
    elif was_on is False:
        output.note("Maintenance is off now, and these files turn it on. Check its rights afterwards: keel doctor")
    if cost.blockers is None:
        output.note("You may not list pods and PodDisruptionBudgets, so what would block a drain is not known.")


def _sound_configs(loaded: Manifests, transition: KeelConfigChange, types: Types) -> list[NodeConfig]:
    """Return the valid configs, and report the others. The agents may have types that this machine lacks."""
    sound, registry = [], types.registry
    types.use(loaded)
    for document in loaded.documents:
        config, problems = document.config, list(document.problems)
        if config:
            patched, found = keelconfig_files.check(config, transition.after, loaded, types)
            left_to_agents = set() if transition.is_known else {"UnknownStrategy"}
            if patched and not patched.spec.source and None in map(registry.find, patched.spec.types):
                left_to_agents.add("UnknownType")
            problems += [each for each in found if each.reason not in left_to_agents]
        output.problems(map(document.describe, problems))
        if config and not problems:
            sound.append(config)
            for name in (each for each in config.spec.types if not config.spec.source and registry.find(each) is None):
                output.note(f"{config.ref.key}: the type {name} is not known here, so the agents check it.")
    return sound


def _warn_of_other_roles(parts: Sequence[Part], forecasts: Sequence[Forecast], registry: Registry) -> None:
    configs = {each.config.ref.key: each.config for part in parts for each in part.subjects}
    registry = registry.refreshed({name for each in configs.values() for name in each.spec.types})
    for forecast in forecasts:
        if (config := configs.get(forecast.key)) and (digest := digests.of_added_roles(config, registry)):
            for warning in roles.differences(forecast, digest, digests.of_added_files(config, registry) or ""):
                output.warning(warning)


def _ask(client: Client, parts: Sequence[Part], awaited: set[tuple[str, str]], timeout: timedelta) -> Answers:
    inquiry, progress, shown = Inquiry(client, parts, awaited), ProgressLine(), -1

    def show(answered: int) -> None:
        nonlocal shown
        if answered != shown:
            progress.show(f"{answered} of {len(awaited)} answers")
        shown = answered

    with contextlib.ExitStack() as stack:
        for number in (signal.SIGTERM, signal.SIGHUP):  # They interrupt too, so that the NodePlans are deleted.
            stack.callback(signal.signal, number, signal.signal(number, signal.default_int_handler))
        try:
            return inquiry.ask(timeout, show)
        finally:
            faults = inquiry.close()
            progress.clear()
            for fault in faults:
                output.warning(f"{fault} The controller removes a plan once it has expired.")


def _show(forecast: Forecast, all_nodes: int) -> None:
    counts = [f"{count} {words}" for state, (words, _) in _WORDS.items() if (count := forecast.count(state))]
    matched = f"matches {forecast.matched} of {tables.count(all_nodes, 'node')}"
    output.result(f"{forecast.key}{_ORIGINS[forecast.origin]}: {'; '.join([matched, *counts])}")
    for group in forecast.groups:
        _show_group(group)
    output.result("")


def _show_group(group: Group) -> None:
    said = group.prediction
    words, colour = _WORDS[said.state]
    output.result(lookup.some(group.nodes), label=f"  {tables.count(len(group.nodes), 'node')} {words}:", colour=colour)
    lines = [] if said.reason in ("WouldChange", "Unchanged") else [f"{said.reason}: {said.message}"]
    lines += [f"{verb} {', '.join(of)}" for verb, of in (("restarts", said.restarts), ("reloads", said.reloads)) if of]
    if said.disruption:
        lines.append(f"disruption: {said.disruption}; reboot: {said.reboot}")
    for line in (*lines, *(f"warning: {each}" for each in said.warnings)):
        output.result(f"    {line}")
    if said.diff:
        output.diff(said.diff)
