"""Finding NodeConfigs and Nodes as the user, who may lack some rights, and saying where they are when absent."""

from collections.abc import Sequence
from dataclasses import dataclass

from keel import errors
from keel.errors import InputError
from keel.kube import resources
from keel.kube.client import Client, Query
from keel.kube.errors import ApiError, Ignoring
from keel.kube.resources import Object

_NAMES_SHOWN = 5


@dataclass(frozen=True)
class Scope:
    """A cluster, and where in it to look for NodeConfigs."""

    client: Client
    namespace: str
    everywhere: bool = False


def list_if_allowed(client: Client, query: Query) -> Sequence[Object] | None:
    with Ignoring(403):
        return client.list(query)
    return None


def get_if_present(
    client: Client, resource: resources.Resource, name: str, namespace: str | None = None
) -> Object | None:
    with Ignoring("NotFound"):
        return client.get(resource, name, namespace=namespace)
    return None


def configs(scope: Scope, *, metadata_only: bool = False) -> Sequence[Object]:
    namespace = None if scope.everywhere else scope.namespace
    return scope.client.list(Query(resources.NODECONFIGS, namespace, metadata_only=metadata_only))


def config(scope: Scope, name: str) -> Object:
    if scope.everywhere:
        found = scope.client.list(Query(resources.NODECONFIGS, name=name))
        if found[1:]:
            message = f'There is a NodeConfig "{name}" in each of {_namespaces(found)}. Choose one with -n.'
            raise InputError(reason="AmbiguousName", message=message)
        raw = found[0] if found else None
    else:
        raw = get_if_present(scope.client, resources.NODECONFIGS, name, scope.namespace)
    if raw is None:
        raise InputError(reason="NotFound", message=absence(scope, name))
    return raw


def absence(scope: Scope, name: str | None = None) -> str:
    """Return the words for finding no NodeConfig, or none of this name, with where there is one."""
    where = "any namespace" if scope.everywhere else f"the namespace {scope.namespace}"
    fault = f'There is no NodeConfig "{name}" in {where}.' if name else f"There is no NodeConfig in {where}."
    known = list_if_allowed(scope.client, Query(resources.NODECONFIGS, metadata_only=True))
    if known is None:
        return f"{fault} You may not look in all namespaces: name another with -n."
    if elsewhere := [each for each in known if name in (None, each["metadata"]["name"])]:
        return f"{fault} Look in {_namespaces(elsewhere)} with -n, or use -A."
    by_name = {each["metadata"]["name"]: each["metadata"]["namespace"] for each in known}
    if name and (near := errors.nearest(name, by_name)):
        return f'{fault} Did you mean "{near}", in {by_name[near]}?'
    return f"{fault} List them with: keel status -A" if known else f"{fault} Create one with kubectl apply."


def node(client: Client, name: str) -> Object:
    if raw := get_if_present(client, resources.NODES, name):
        return raw
    raise unknown_node(name, node_names(client))


def listed_node(client: Client, name: str) -> Object | None:
    """Return the Node, or None if the user may not list Nodes. Keel's roles allow that, and not to get one."""
    found = list_if_allowed(client, Query(resources.NODES, name=name))
    if found is not None and not found:
        raise unknown_node(name, node_names(client))
    return found[0] if found else None


def selected(client: Client, query: Query) -> Sequence[Object]:
    """List by a label selector that the user has typed."""
    try:
        return client.list(query)
    except ApiError as error:
        if error.status != 400:
            raise
        message = f'"{query.label_selector}" is not a label selector. Write it as in pool=gpu,zone!=b. {error.message}'
        raise InputError(reason="InvalidSelector", message=message) from error


def node_names(client: Client) -> list[str]:
    found = list_if_allowed(client, Query(resources.NODES, metadata_only=True))
    return [each["metadata"]["name"] for each in found or ()]


def unknown_node(name: str, known: Sequence[str]) -> InputError:
    near = errors.nearest(name, known)
    advice = f'Did you mean "{near}"?' if near else "List them with: kubectl get nodes"
    return InputError(reason="NodeNotFound", message=f'There is no Node "{name}". {advice}')


def some(names: Sequence[str], total: int = 0) -> str:
    """Return a list of names that stays short in a large cluster. They may be a sample of `total`."""
    more = max(total, len(names)) - len(names[:_NAMES_SHOWN])
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")


def _namespaces(found: Sequence[Object]) -> str:
    return some(sorted({each["metadata"]["namespace"] for each in found}))
