"""Options that several commands share."""

import functools
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Any

import click

from keel.api.validation import duration
from keel.errors import InputError


class _Duration(click.ParamType):  # type: ignore[type-arg]  # Older clicks cannot subscript it.
    name = "duration"

    def convert(self, value: str | timedelta, param: click.Parameter | None, ctx: click.Context | None) -> timedelta:
        if isinstance(value, timedelta):
            return value
        try:
            return duration.parse_positive(value)
        except InputError as error:
            self.fail(error.message, param, ctx)


LONG_RUNNING = {"auto_envvar_prefix": "KEEL", "show_default": True}
DURATION = _Duration()
DIRECTORY = click.Path(exists=True, file_okay=False, path_type=Path)

Command = Callable[..., None]


def time_span(name: str, default: str, help: str) -> Callable[[Command], Command]:
    return click.option(name, type=DURATION, default=default, show_default=True, help=help)


def one_format_of(*choices: str, help: str) -> Callable[[Command], Command]:
    """Return the option -o, whose default is the first choice."""
    kind = click.Choice(choices)
    return click.option("-o", "--output", "output_format", type=kind, default=choices[0], show_default=True, help=help)


def _sources(help: str, *, required: bool) -> Callable[[Command], Command]:
    declared = (
        click.option("-f", "--filename", "sources", metavar="PATH", multiple=True, help=help),
        click.option("-R", "--recursive", is_flag=True, help="Read the subdirectories of -f too, but no hidden one."),
        click.option(
            "-k",
            "--kustomize",
            metavar="DIR",
            multiple=True,
            help="Read what kustomize builds from DIR, in place of -f.",
        ),
    )

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_sources(sources: tuple[str, ...], recursive: bool, kustomize: tuple[str, ...], **params: Any) -> None:
            if kustomize and (sources or recursive):
                raise click.UsageError("-k cannot be used with -f or -R. List the files in the kustomization.")
            if len(kustomize) > 1:
                raise click.UsageError("-k takes one directory. List the others as resources of a kustomization.")
            if not (sources or kustomize) and (required or recursive):
                raise click.UsageError("Missing option '-f' / '--filename'" + ("." if recursive else ", or '-k'."))
            if recursive or kustomize:
                from keel import manifests  # The agent has these options' module, and reads no files.

                sources = (*map(manifests.Recursive, sources), *map(manifests.Kustomization, kustomize))
            command(sources=sources, **params)

        decorated: Command = with_sources
        for option in reversed(declared):
            decorated = option(decorated)
        return decorated

    return decorate


def optional_sources(help: str) -> Callable[[Command], Command]:
    """Return -f, -R and -k. The command gets `sources`, for `manifests.load`, which is empty if none was given."""
    return _sources(help, required=False)


sources = _sources("A manifest, a directory of them, or - for standard input. Repeats.", required=True)
roles_path = click.option(
    "--roles-path",
    "roles_paths",
    type=click.Path(path_type=Path),
    metavar="DIR",
    multiple=True,
    envvar="KEEL_ROLES_PATH",
    show_envvar=True,
    help="A directory of Ansible roles to add as types. Repeats; the variable takes a list separated by colons.",
)
bundles = click.option(
    "--bundle",
    "bundles",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE",
    multiple=True,
    help="A bundle that stands in for each spec.source with its digest. Repeats.",
)
always_run = click.option(
    "--always-run",
    is_flag=True,
    envvar="KEEL_ALWAYS_RUN",
    show_envvar=True,
    help="Run each role, even if its footprint shows that it has nothing to do.",
)
allow_redirect_verify_drop = click.option(
    "--allow-redirect-verify-drop",
    is_flag=True,
    envvar="KEEL_ALLOW_REDIRECT_VERIFY_DROP",
    show_envvar=True,
    help="Leave out a repository's key when a redirect that has no verify matches it.",
)
engine = click.option(
    "--engine",
    type=click.Choice(["warm", "cold"]),
    default="warm",
    show_default=True,
    envvar="KEEL_ENGINE",
    show_envvar=True,
    help="Keep Ansible loaded between runs, or start it anew for each.",
)
facts_file = click.option(
    "--facts-file",
    metavar="FILE",
    help="Facts in JSON or YAML, as `keel facts` prints them. They replace the local facts.",
)
output_format = one_format_of("text", "json", help="The form of the result.")
kubeconfig = click.option(
    "--kubeconfig",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Credentials. Defaults to KUBECONFIG, then the pod's service account, then ~/.kube/config.",
)
context = click.option("--context", metavar="NAME", help="The kubeconfig's context. Defaults to its current one.")
http_address = click.option(
    "--http-address", metavar="HOST:PORT", help="Serve /healthz, /readyz and /metrics here. Off by default."
)
log_format = click.option(
    "--log-format", type=click.Choice(["text", "json"]), default="text", help="logfmt or JSON lines."
)
config_namespace = click.option(
    "--config-namespace",
    metavar="NAME",
    help="Where the KeelConfigs are. Defaults to the pod's own namespace, else keel-system.",
)
status_mode = click.option(
    "--status-mode",
    type=click.Choice(["nodes", "reports"]),
    default="nodes",
    help="Keep nodes' results in each NodeConfig's status.nodes, or in one NodeReport a node, for large clusters.",
)
