import contextlib
import signal
from collections.abc import Iterator, Sequence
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
    options,
    output,
    plan_markdown,
    plan_pruning,
    plan_text,
)
from keel.cli.bundle_files import Types
from keel.cli.cluster import Target
from keel.cli.progress import ProgressLine
from keel.errors import InputError
from keel.fleet import lookup
from keel.fleet.preview import change, impact, pruning, report, roles, summary
from keel.fleet.preview.change import Part
from keel.fleet.preview.impact import Impact
from keel.fleet.preview.inquiry import Answers, Inquiry
from keel.fleet.preview.report import Report
from keel.fleet.preview.subjects import KeelConfigChange
from keel.fleet.preview.summary import Forecast
from keel.fleet.status.poll import Poller
from keel.kube.client import Client
from keel.manifests import Manifests, generated
from keel.manifests.source import PositionedError
from keel.reconcile.select import digests
from keel.registry import catalog
from keel.registry.catalog import Registry
from keel.render import validate


@click.command("plan")
@options.sources
@click.option(
    "--prune", is_flag=True, help="Also show the deletion of stored configs that match -l and are not in the files."
)
@click.option(
    "-l", "--selector", metavar="SELECTOR", help="For --prune: the labels of the configs that these files manage."
)
@click.option(
    "--show-unchanged", is_flag=True, help="Also show the configs and nodes that would not change. JSON always does."
)
@options.time_span(
    "--timeout", "2m", help="How long to wait for the nodes, at most 1h. Those that have not answered are unknown."
)
@options.roles_path
@options.bundles
@options.config_namespace
@cluster.of_manifests
@options.one_format_of("text", "json", "markdown", help="The form of the result. markdown is a pull request's comment.")
def command(
    sources: tuple[str, ...],
    prune: bool,
    selector: str | None,
    show_unchanged: bool,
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
    drains and reboots, and shows the next window and the pods that would block a drain. With --prune, a deletion
    counts as a change.
    """
    if prune and not (selector or "").strip():
        raise click.UsageError("--prune needs -l, with the labels of the configs that these files manage.")
    if selector is not None and not prune:
        raise click.UsageError("-l chooses what --prune may delete. Add --prune.")
    if timeout > nodeplan.LONGEST_LIFE:
        raise click.BadParameter("It can be 1h at most.", param_hint="--timeout")
    logs.configure("text", level="warning")
    scope = target.connect()
    location = home.keelconfigs(scope.client, config_namespace)
    loaded, _ = inputs.load(sources, location.namespace, scope.namespace)
    dropped = plan_pruning.dropped(scope, selector, loaded, location.namespace)
    deleted_settings = [raw["metadata"]["name"] for raw in dropped.keelconfigs]
    transition = keelconfig_change.change(scope.client, location, loaded, deleted_settings)
    if transition is None:
        raise InputError(reason="InvalidKeelConfig", message="The KeelConfigs do not load, so nothing was checked.")
    registry = catalog.load(roles_paths)
    types = Types(registry, bundles)
    configs, errors = _sound_configs(loaded, transition, types)
    stand_ins = loaded.stand_ins_at(transition.after) | types.for_a_plan()
    gone = {pruning.key_of(raw): pruning.as_gone(raw) for raw in dropped.configs}
    parts, closed = change.parts(scope.client, [*configs, *gone.values()], stand_ins, transition)
    if not (parts or loaded.documents or deleted_settings):
        if all(each.namespace != location.namespace for each in loaded.keelconfigs):
            fault = "found no NodeConfig, and nothing that one uses. Check -f and the namespace."
            raise InputError(reason="NoNodeConfig", message=f"{', '.join(sources)}: {fault}")
        if not closed:
            output.note("These KeelConfigs change nothing for any NodeConfig.")
    nodes = Poller(scope.client).nodes()
    if nodes is None:
        message = "You may not list Nodes. Ask for a ClusterRoleBinding to keel-configure-nodes."
        raise InputError(reason="Forbidden", message=message)

    planned = [each for part in parts for each in part.subjects if each.config.ref.key not in gone]
    warnings = [*dropped.warnings, *report.unmatched(planned, nodes)]
    warnings += _file_warnings(loaded)
    warnings += _lacking_rights(parts, closed)
    if gone:
        warnings += pruning.broken_dependencies(scope.client, dropped.configs, configs, transition.after)
    new = [each.config for each in planned if each.is_new]
    deletions = pruning.deletions(dropped.configs, new, nodes, transition.before or transition.after, registry)

    answers = _ask(scope.client, parts, summary.awaited(parts, nodes), timeout)
    forecasts = [each for each in summary.forecasts(parts, nodes, answers) if each.key not in gone]
    cost = impact.of(forecasts, impact.disruptive(parts, transition.after), transition, nodes, scope.client.now())
    cost = cost and impact.with_blockers(scope.client, cost, transition)
    warnings += _other_roles(parts, forecasts, registry)
    notes = list(_maintenance_notes(cost, transition)) if cost else []
    # A comment is read without the job's log, which has said this already.
    doubts = ["The stored KeelConfigs do not load, so some nodes may be left out."] if transition.is_broken else []
    doubts += loaded.skipped
    is_partial = bool(closed) or transition.is_broken
    deletions += pruning.of_keelconfigs(dropped.keelconfigs)
    plan = Report(
        forecasts, len(nodes), deletions, cost, errors, [*doubts, *warnings, *notes], show_unchanged, is_partial
    )
    _print(plan, output_format)
    for note in notes:
        output.note(note)
    output.problems((), warnings)
    output.exit_with(
        bad_input=len(configs) < len(loaded.documents),
        failed=any(each.count("failed") for each in forecasts),
        differs=bool(deletions) or is_partial or any(each.may_change for each in forecasts),
    )


def _print(plan: Report, output_format: str) -> None:
    if output_format == "json":
        output.result_json(plan.to_json())
    elif output_format == "markdown":
        output.result(plan_markdown.comment(plan))
    else:
        plan_text.show(plan)


def _maintenance_notes(cost: Impact, transition: KeelConfigChange) -> Iterator[str]:
    was_on = transition.before and transition.before.spec.maintenance is not None
    if cost.enabled is None:
        yield "The KeelConfigs are not known, so neither are the windows, or whether maintenance is on."
    elif not cost.enabled:
        state = "These files turn maintenance off" if was_on else "Maintenance is off"
        fix = "Set spec.maintenance in a KeelConfig; {} takes the defaults."
        yield f"{state}, so these nodes would wait. {fix}"
    elif was_on is False:
        yield "Maintenance is off now, and these files turn it on. Check its rights afterwards: keel doctor"
    if cost.blockers is None:
        yield "You may not list pods and PodDisruptionBudgets, so what would block a drain is not known."


def _sound_configs(loaded: Manifests, transition: KeelConfigChange, types: Types) -> tuple[list[NodeConfig], list[str]]:
    """Return the valid configs and the others' faults, and report those. The agents may have more types."""
    sound, errors, registry = [], [], types.registry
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
        for each in problems:  # What does not parse may be a Secret, and the message may quote it.
            is_unread = not document.name or isinstance(each, PositionedError)
            errors.append(
                f"{document.locate(each)}: {each.reason}. See the log." if is_unread else document.describe(each)
            )
        if config and not problems:
            sound.append(config)
            for name in (each for each in config.spec.types if not config.spec.source and registry.find(each) is None):
                output.note(f"{config.ref.key}: the type {name} is not known here, so the agents check it.")
    return sound, errors


def _file_warnings(loaded: Manifests) -> Iterator[str]:
    for document in loaded.documents:
        if config := document.config:
            yield from map(document.describe, [*validate.template_warnings(config), *generated.missed(config, loaded)])


def _lacking_rights(parts: Sequence[Part], closed: Sequence[str]) -> Iterator[str]:
    if closed:
        yield f"You may not list NodeConfigs in {lookup.some(closed)}, so some are not checked."
    if secrets := sorted({name for part in parts for name in part.closed_secrets}):
        yield (
            f"You may not get the Secret {lookup.some(secrets)}, so what needs it can stay unknown even once it "
            "is applied. Ask for that right, or leave the Secret out of the files."
        )


def _other_roles(parts: Sequence[Part], forecasts: Sequence[Forecast], registry: Registry) -> Iterator[str]:
    configs = {each.config.ref.key: each.config for part in parts for each in part.subjects}
    registry = registry.refreshed({name for each in configs.values() for name in each.spec.types})
    for forecast in forecasts:
        if (config := configs.get(forecast.key)) and (digest := digests.of_added_roles(config, registry)):
            yield from roles.differences(forecast, digest, digests.of_added_files(config, registry) or "")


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
