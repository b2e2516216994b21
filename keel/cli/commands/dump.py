from pathlib import Path

import click

from keel.api.effective.config import EffectiveConfig
from keel.api.v1 import keelconfig, nodeconfig
from keel.cli import home, inputs, keelconfig_files, keelconfig_stored, options, output, yaml_text
from keel.errors import InputError
from keel.kube import client, keelconfigs

_NAME = "combined"


@click.group("dump")
def command() -> None:
    """Print what Keel works from."""


@command.command("config")
@options.optional_sources(
    "A manifest, a directory of them, or - for standard input, to read in place of the cluster. Repeats."
)
@options.config_namespace
@options.kubeconfig
@options.context
@options.one_format_of("yaml", "json", "text", help="The form of the result. text is YAML.")
def config(
    sources: tuple[str, ...],
    config_namespace: str | None,
    kubeconfig: Path | None,
    context: str | None,
    output_format: str,
) -> None:
    """Print the KeelConfigs, combined into one.

    The result is a valid KeelConfig. It names Secrets and ConfigMaps, and holds nothing of theirs. A set that does not
    load prints nothing, and exits with 2.
    """
    effective = _of_files(sources, config_namespace) if sources else _of_cluster(kubeconfig, context, config_namespace)
    combined = {
        "apiVersion": nodeconfig.API_VERSION,
        "kind": keelconfig.KIND,
        "metadata": {"name": _NAME, "namespace": effective.namespace},
        "spec": effective.spec.model_dump(mode="json", by_alias=True, exclude_defaults=True),
    }
    if output_format == "json":
        output.result_json(combined)
    else:
        output.result(yaml_text.of([combined]))


def _of_files(sources: tuple[str, ...], config_namespace: str | None) -> EffectiveConfig:
    loaded, namespace = inputs.load(sources, config_namespace)
    combined = keelconfig_files.combine(loaded, namespace)
    output.problems(each.describe(problem) for each in loaded.documents for problem in each.problems)
    # What has no name, such as a file that is missing, may have been a KeelConfig.
    output.exit_with(bad_input=combined.has_errors or any(not each.name for each in loaded.documents))
    if not (combined.effective and combined.given):
        message = f"{', '.join(sources)}: found no KeelConfig for the namespace {namespace}. Check -f."
        raise InputError(reason="NoKeelConfig", message=message)
    return combined.effective


def _of_cluster(kubeconfig: Path | None, context: str | None, config_namespace: str | None) -> EffectiveConfig:
    api = client.connect(kubeconfig, context)
    location = home.keelconfigs(api, config_namespace)
    stored = keelconfig_stored.read(api, location.namespace, chosen=location.chosen)
    if not stored:
        output.note(f"The namespace {location.namespace} has no KeelConfig.")
    return keelconfigs.combine(location.namespace, stored)
