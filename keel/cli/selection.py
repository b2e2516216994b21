"""Choosing stored NodeConfigs as kubectl chooses objects: by names, by -l, or by the files that -f names."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import click

from keel.cli import cluster, options, output
from keel.cli.cluster import Target
from keel.cli.options import Command
from keel.errors import InputError
from keel.fleet import lookup
from keel.fleet.lookup import Scope
from keel.kube import resources
from keel.kube.client import Query
from keel.kube.resources import Object


@dataclass(frozen=True)
class Selection:
    names: tuple[str, ...] = ()
    selector: str = ""
    sources: tuple[str, ...] = ()

    @property
    def is_given(self) -> bool:
        return bool(self.names or self.selector or self.sources)

    @property
    def single(self) -> str | None:
        """Return the name, if just one was typed. Only then is a JSON result an object, and not a list."""
        return self.names[0] if len(self.names) == 1 else None

    def find(self, scope: Scope) -> list[Object]:
        """Return the configs, or all if nothing was given. One that is missing is an error, as is matching none."""
        if self.names:
            return [lookup.config(scope, name) for name in dict.fromkeys(self.names)]
        if not self.is_given:
            return list(lookup.configs(scope))
        if not self.sources:
            found = self._labelled(scope, None if scope.everywhere else scope.namespace)
        else:
            found = [lookup.config(Scope(scope.client, namespace), name) for namespace, name in self._in_files(scope)]
            if self.selector:
                namespaces = {each["metadata"]["namespace"] for each in found}
                uids = {one["metadata"]["uid"] for each in namespaces for one in self._labelled(scope, each)}
                found = [each for each in found if each["metadata"]["uid"] in uids]
        if not found:
            where = "the files" if self.sources else "any namespace" if scope.everywhere else scope.namespace
            message = f'No NodeConfig in {where} matches "{self.selector}". See: kubectl get nc -A --show-labels'
            raise InputError(reason="NotFound", message=message)
        return found

    def _labelled(self, scope: Scope, namespace: str | None) -> list[Object]:
        return list(lookup.selected(scope.client, Query(resources.NODECONFIGS, namespace, None, self.selector)))

    def _in_files(self, scope: Scope) -> Sequence[tuple[str, str]]:
        from keel import manifests  # It is slow to load, and most calls read no file.

        loaded = manifests.load(self.sources, scope.namespace)
        for note in loaded.notes:
            output.note(note)
        if faults := [each.describe(problem) for each in loaded.documents for problem in each.problems]:
            output.problems(faults)
            raise InputError(reason="InvalidConfig", message="No NodeConfig was looked up. Fix the files first.")
        if not loaded.documents:
            message = f"{', '.join(self.sources)}: found no NodeConfig. Give -f a manifest that has kind: NodeConfig."
            raise InputError(reason="NoNodeConfig", message=message)
        return list(dict.fromkeys((each.namespace, each.name) for each in loaded.documents))


def of_configs(command: Command) -> Command:
    """Give the command the argument `chosen`."""

    @functools.wraps(command)
    def with_selection(names: tuple[str, ...], selector: str | None, sources: tuple[str, ...], **params: Any) -> None:
        if names and (selector or sources):
            raise click.UsageError("Give names, or else -l or -f.")
        command(chosen=Selection(names, checked(selector), sources), **params)

    decorated: Command = options.optional_sources("The NodeConfigs that these manifests name. Repeats.")(with_selection)
    decorated = selector_option("The NodeConfigs that have these labels, as in team=storage.")(decorated)
    return click.argument("names", metavar="[NAME]...", nargs=-1, shell_complete=cluster.config_names)(decorated)


def selector_option(help: str) -> Callable[[Command], Command]:
    return click.option("-l", "--selector", metavar="SELECTOR", help=help)


def checked(selector: str | None) -> str:
    """An empty selector is what an unset shell variable gives, and would match everything."""
    if selector is not None and not selector.strip():
        raise click.UsageError("-l is empty. Give a selector, such as team=storage.")
    return selector or ""


def widest(target: Target) -> Scope:
    """Return where to look for a node's configs: every namespace, unless -n names one or the user may not."""
    scope = target.connect()
    if target.namespace or target.everywhere:
        return scope
    if scope.client.refuses_to_list(resources.NODECONFIGS):
        output.warning(f"You may not look in all namespaces, so only the NodeConfigs in {scope.namespace} count.")
        return scope
    return dataclasses.replace(scope, everywhere=True)
