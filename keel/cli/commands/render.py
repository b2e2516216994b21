from pathlib import Path

import click

from keel.api.validation import duration
from keel.cli import inputs, options, output, yaml_text
from keel.cli.bundle_files import Types
from keel.cli.inputs import Checked
from keel.errors import InputError
from keel.facts.snapshot import Facts
from keel.registry import catalog
from keel.render import render
from keel.render.rendered import RenderedStep


@click.command("render")
@options.sources
@options.facts_file
@click.option("--root", type=options.DIRECTORY, metavar="DIR", help="Take the facts from this host root.")
@options.allow_redirect_verify_drop
@options.roles_path
@options.bundles
@options.config_namespace
@options.output_format
def command(
    sources: tuple[str, ...],
    facts_file: str | None,
    root: Path | None,
    allow_redirect_verify_drop: bool,
    roles_paths: tuple[Path, ...],
    bundles: tuple[Path, ...],
    config_namespace: str | None,
    output_format: str,
) -> None:
    """Print params, services and the health check as a node would render them.

    Nothing is run or written, and nodeSelector is ignored. With neither --facts-file nor --root, all facts are empty.
    The params of a config that reads a Secret are hidden. One whose spec.when is false is marked as skipped.
    KeelConfigs among the files stand in for the cluster's. A bundle that --bundle does not give is fetched.
    """
    types = Types(catalog.load(roles_paths), bundles)
    checked = inputs.read_manifests(sources, types, config_namespace)
    any_valid = any(each.config for each in checked)
    facts = inputs.read_facts(facts_file, root) if any_valid else Facts()

    results = [_render(each, types, facts, allow_redirect_verify_drop) for each in checked]
    succeeded = [result for result in results if "error" not in result]
    if output_format == "json":
        output.result_json(results)
    elif succeeded:
        output.result(yaml_text.of(succeeded))
    output.exit_with(bad_input=any(each.errors for each in checked), failed=len(succeeded) < len(results))


def _render(checked: Checked, types: Types, facts: Facts, drop_key: bool) -> dict[str, object]:
    if checked.config is None:
        return {**checked.identity, "error": " ".join(checked.errors)}
    try:
        if not render.applies(checked.config, facts, checked.inputs):
            return {**checked.identity, **_skipped(checked.config.spec.type)}
        registry = types.of(checked.config, fetch=True)
        rendered = render.render(checked.config, registry, facts, checked.inputs, drop_key=drop_key)
    except InputError as error:
        message = checked.document.describe(error)
        output.error(message)
        return {**checked.identity, "error": message}
    spec, by_name = checked.config.spec, {step.name: _step(step) for step in rendered.steps}
    listed = [{"name": each.name, **by_name.get(each.name, _skipped(each.type))} for each in spec.steps]
    shown = {**checked.identity, **({"steps": listed} if listed else by_name[""]), "services": list(rendered.services)}
    groups = next((step.groups for step in rendered.steps if step.groups), ())
    shown |= {"groups": list(groups)} if spec.groups else {}
    if not rendered.probe:
        return shown
    text = "(hidden)" if rendered.sensitive else rendered.probe.text
    probe = {"httpGet": {"url": text}} if rendered.probe.is_url else {"command": text}
    return {**shown, "healthCheck": {**probe, "timeout": duration.format(rendered.probe.timeout)}}


def _step(step: RenderedStep) -> dict[str, object]:
    params = dict.fromkeys(step.params, "(hidden)") if step.sensitive else step.params
    shown: dict[str, object] = {"type": step.type.name, "params": params, "services": list(step.services)}
    # Ansible evaluates vars as it runs, so they show no Secret here.
    return shown | ({"vars": step.host_vars} if step.host_vars else {})


def _skipped(type_name: str) -> dict[str, object]:
    return {"type": type_name, "params": {}, "services": [], "skipped": True}
