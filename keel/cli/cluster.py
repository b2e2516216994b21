"""The options of commands that look at a cluster, and the completion of names from it."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from keel.cli import options
from keel.cli.options import Command
from keel.errors import KeelError
from keel.fleet import history, lookup
from keel.fleet.lookup import Scope
from keel.kube import credentials, resources
from keel.kube.client import Client, Query

_COMPLETION_SECONDS = 3

Completer = Callable[[click.Context, click.Parameter, str], list[str]]


@dataclass(frozen=True)
class Target:
    """The cluster and namespace that the options name. Nothing is read until `connect`."""

    kubeconfig: Path | None
    context: str | None
    namespace: str | None
    everywhere: bool

    @classmethod
    def take_from(cls, params: dict[str, Any]) -> "Target":
        kubeconfig, context, namespace = (params.pop(name, None) for name in ("kubeconfig", "context", "namespace"))
        return cls(kubeconfig, context, namespace, bool(params.pop("everywhere", False)))

    def connect(self, timeout: float = 30, *, may_prompt: bool = True) -> Scope:
        source = credentials.find(self.kubeconfig, self.context, may_prompt=may_prompt)
        return Scope(Client(source, timeout), self.namespace or credentials.default_namespace(source), self.everywhere)


def _completer(names: Callable[[Scope], Iterable[str]]) -> Completer:
    def complete(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[str]:
        try:
            found = names(Target.take_from(dict(ctx.params)).connect(_COMPLETION_SECONDS, may_prompt=False))
            return sorted({name for name in found if name.startswith(incomplete)})
        except KeelError:  # An error would land in the middle of the line being typed.
            return []

    return complete


@_completer
def config_names(scope: Scope) -> Iterable[str]:
    return (each["metadata"]["name"] for each in lookup.configs(scope, metadata_only=True))


@_completer
def node_names(scope: Scope) -> Iterable[str]:
    return lookup.node_names(scope.client)


@_completer
def _namespaces(scope: Scope) -> Iterable[str]:
    return (each["metadata"]["name"] for each in scope.client.list(Query(resources.NAMESPACES, metadata_only=True)))


def revision_numbers(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[str]:
    # While an option lacks its value, click leaves the argument unparsed.
    name = ctx.params.get("name") or next(iter(ctx.args), None)
    numbers = _completer(lambda scope: (str(each.number) for each in history.read(scope, str(name)).revisions))
    return numbers(ctx, param, incomplete) if name else []


def _target_options(namespace_help: str, *more: Callable[[Command], Command]) -> Callable[[Command], Command]:
    namespace = click.option("-n", "--namespace", metavar="NAME", shell_complete=_namespaces, help=namespace_help)

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_target(**params: Any) -> None:
            target = Target.take_from(params)
            command(target=target, **params)

        decorated: Command = with_target
        for option in reversed([options.kubeconfig, options.context, namespace, *more]):
            decorated = option(decorated)
        return decorated

    return decorate


# Each gives its command the argument `target`.
of_configs = _target_options(
    "The NodeConfig's namespace. Defaults to the context's.",
    click.option("-A", "--all-namespaces", "everywhere", is_flag=True, help="Look in every namespace."),
)
of_nodes = _target_options(
    "Count only this namespace's NodeConfigs.",
    click.option("-A", "--all-namespaces", "everywhere", is_flag=True, help="Look in every namespace, as by default."),
)
of_manifests = _target_options("The namespace of objects that name none. Defaults to the context's.")
of_maintenance = _target_options("Where to look for NodeConfigs, if you may not look everywhere.")
of_install = _target_options("Where Keel is installed, if not in keel-system and you may not look everywhere.")

timeout = click.option(
    "--timeout", type=options.DURATION, help="Stop waiting after this long, and exit with 1. By default, never."
)


def program() -> str:
    """Return what the user typed to get here: keel, or kubectl keel."""
    return click.get_current_context().find_root().info_name or "keel"
