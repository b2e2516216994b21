from pathlib import Path

import click

from keel.cli import inputs, options, output
from keel.cli.bundle_files import Types
from keel.registry import catalog


@click.command("validate")
@options.sources
@options.roles_path
@options.bundles
@options.config_namespace
@options.output_format
def command(
    sources: tuple[str, ...],
    roles_paths: tuple[Path, ...],
    bundles: tuple[Path, ...],
    config_namespace: str | None,
    output_format: str,
) -> None:
    """Check NodeConfigs and KeelConfigs, with no cluster and no host.

    Checks fields, types, params, unit names, templates' syntax and names, cycles in dependsOn, and two configs that
    write one path. Names the tasks of a role that cannot work on Keel, with file and line. What could still run on some
    node is only a warning. A template can still fail on a node's facts: try it with `keel render`. With no KeelConfig
    among the files, an unknown strategy is only a warning, since the cluster may define it.
    """
    checked = inputs.read_manifests(
        sources, Types(catalog.load(roles_paths), bundles), config_namespace, validating=True
    )
    if output_format == "json":
        output.result_json(
            [
                {**each.identity, "valid": not each.errors, "errors": each.errors, "warnings": each.warnings}
                for each in checked
            ]
        )
    else:
        for each in checked:
            if not each.errors:
                output.result(each.title, label="valid", colour="green")
    output.exit_with(bad_input=any(each.errors for each in checked))
