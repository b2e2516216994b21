import json
import textwrap
from pathlib import Path

import click
from pydantic import JsonValue

from keel.bundles.manifest import BundleFile
from keel.cli import layout, options, output
from keel.cli.bundle_files import Types
from keel.registry import catalog
from keel.registry.types import ConfigType, Param
from keel.render import convert


@click.command("types")
@click.argument("name", required=False)
@options.roles_path
@click.option(
    "--bundle",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Add this bundle's roles.",
)
@options.output_format
def command(name: str | None, roles_paths: tuple[Path, ...], bundle: Path | None, output_format: str) -> None:
    """List the values of spec.type, with their params, or describe the type NAME in full."""
    registry = catalog.load(roles_paths)
    if bundle:
        registry = Types(registry).in_file(BundleFile.read(bundle))
    if name is not None:
        _describe(registry.get(name), output_format)
        return
    output.problems((), [each.message for each in registry.problems().values()])
    if output_format == "json":
        output.result_json([_type_json(each) for each in registry])
        return
    width = max(len(each.name) for each in registry)
    for each in registry:
        if output.width():
            output.message(each.description or "(no description)", label=f"{each.name}:", colour="cyan")
            output.message(_list_params(each), label="params:", indent="    ")
            continue
        output.result(each.description or "(no description)", label=each.name.ljust(width) + " ", colour="cyan")
        output.result(f"{'':{width}}  params: {_list_params(each)}")


def _describe(config_type: ConfigType, output_format: str) -> None:
    if output_format == "json":
        output.result_json(_type_json(config_type))
        return
    output.message(config_type.description or "(no description)", label=f"{config_type.name} ", colour="cyan")
    _paragraph(config_type.details)
    _paragraph(f"Rollback: {_rollback(config_type)}")
    _paragraph(f"Role: {_role(config_type)}")
    for param in config_type.params.values():
        output.result("")
        output.message(f"({'; '.join(_traits(param))})", label=param.name, colour="cyan")
        _paragraph(param.description)
    if config_type.takes_any_param:
        output.result("")
        output.message("The role has no argument spec, so it takes any name that is not reserved.")
    elif not config_type.params:
        output.result("\nIt takes no params.")


def _role(config_type: ConfigType) -> str:
    bundle = config_type.version.bundle if config_type.version else None
    return bundle.with_own_paths(str(config_type.role)) if bundle else str(config_type.role)


def _rollback(config_type: ConfigType) -> str:
    if config_type.no_rollback:
        return f"no. {config_type.no_rollback}"
    limits = [each.message for each in config_type.rollback_refusals]
    return " ".join(["with some params." if limits else "yes.", *limits])


def _paragraph(text: str) -> None:
    if (width := output.width()) and text:
        lines = layout.wrap(" ".join(text.split()), min(width, 100), "    ", "    ")
    else:
        lines = [f"    {each}" for each in textwrap.wrap(text, 96, break_long_words=False, break_on_hyphens=False)]
    for line in lines:
        output.result(line)


def _traits(param: Param) -> list[str]:
    traits = [f"{param.kind} of {param.elements}" if param.elements else param.kind]
    if param.required:
        traits.append("required")
    if (default := _shown_default(param)) is not None:
        traits.append(f"default {json.dumps(default, ensure_ascii=False, default=str)}")
    if param.choices:
        traits.append(f"one of {', '.join(map(convert.as_text, param.choices))}")
    if param.aliases:
        traits.append(f"also called {', '.join(param.aliases)}")
    return traits


def _shown_default(param: Param) -> JsonValue:
    return None if param.no_log else param.default


def _list_params(config_type: ConfigType) -> str:
    names = [f"{param.name} (required)" if param.required else param.name for param in config_type.params.values()]
    if config_type.takes_any_param:
        names.append("any other" if names else "any")
    return ", ".join(names) or "none"


def _type_json(config_type: ConfigType) -> dict[str, object]:
    return {
        "name": config_type.name,
        "description": config_type.description,
        "details": config_type.details,
        "role": _role(config_type),
        "params": [_param_json(param) for param in config_type.params.values()],
        "takesAnyParam": config_type.takes_any_param,
        "canRollBack": not config_type.no_rollback,
    }


def _param_json(param: Param) -> dict[str, object]:
    return {
        "name": param.name,
        "type": param.kind,
        "elements": param.elements,
        "required": param.required,
        "default": _shown_default(param),
        "choices": param.choices,
        "aliases": param.aliases,
        "description": param.description,
    }
