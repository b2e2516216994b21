import functools
from collections.abc import Sequence
from datetime import timedelta

import click

from keel.cli import cluster, options, output, selection, tables
from keel.cli.cluster import Target
from keel.cli.selection import Selection
from keel.errors import InputError, KeelError
from keel.fleet import lookup, requests
from keel.fleet.requests import RunRequest
from keel.fleet.status import model, poll
from keel.fleet.status.model import ConfigStatus, NodeStatus
from keel.fleet.status.poll import Poller
from keel.kube.resources import Object

Sent = tuple[ConfigStatus, RunRequest]


@click.command("run")
@selection.of_configs
@click.option(
    "--node", "nodes", metavar="NODE", multiple=True, shell_complete=cluster.node_names, help="Only here. Repeats."
)
@click.option("--wait", is_flag=True, help="Wait for each node's result, and exit with 1 if one has failed.")
@cluster.timeout
@options.config_namespace
@cluster.of_configs
@options.output_format
def command(
    chosen: Selection,
    nodes: tuple[str, ...],
    wait: bool,
    timeout: timedelta | None,
    config_namespace: str | None,
    target: Target,
    output_format: str,
) -> None:
    """Ask the matching nodes to run NodeConfigs now.

    It is an ordinary run: a node that is already right changes and restarts nothing. All the configs are looked up
    before any is asked for. With -l or -f, one that matches none of the nodes is left out.
    """
    if not chosen.is_given:
        raise click.UsageError("Give a NAME, -l or -f.")
    if timeout and not wait:
        raise click.UsageError("--timeout needs --wait.")
    scope = target.connect()
    reader = Poller(scope.client, config_namespace, every_node=True)
    configs = [reader.of(each) for each in chosen.find(scope)]
    for config in configs if wait else ():
        _check_that_results_show(config, nodes)
    sent: list[Sent] = []
    for config, only in _narrowed(reader, configs, nodes, by_name=bool(chosen.names)):
        try:
            sent.append((config, requests.send(scope.client, reader, config, only)))
        except KeelError:
            if sent:
                output.warning(f"The requests for {', '.join(each.ref.key for each, _ in sent)} still stand.")
            raise
        prefix = "" if chosen.single else f"{config.ref.key}: "
        output.problems((), (each if config.ref.key in each else prefix + each for each in sent[-1][1].warnings))

    answers = _wait(reader, sent, timeout, output_format) if wait else [[] for _ in sent]
    if output_format == "json":
        items = [_to_json(*each, found if wait else None) for each, found in zip(sent, answers, strict=True)]
        output.result_json(items[0] if chosen.single else items)
    for (config, request), found in zip(sent, answers, strict=True):
        if output_format == "text":
            _show(config, request, found if wait else None, titled=not chosen.single)
        tables.point_to_logs(config, found)
        tables.point_to_maintenance(config, found)
    every = [each for found in answers for each in found]
    if model.count(every)["waiting"]:
        output.error("Not every node answered in time. The request still stands.")
    output.exit_with(bad_input=False, failed=any(each.state not in ("applied", "drifted") for each in every))


def _check_that_results_show(config: ConfigStatus, nodes: Sequence[str]) -> None:
    if not (config.knows_nodes or nodes):
        cause = f"{config.caveat} So" if config.caveat else "You may not list Nodes, so"
        message = f"{cause} it is not known which to wait for. Name them with --node."
        raise KeelError(reason="Forbidden", message=message)
    if not config.knows_entries:
        message = "You may not list NodeReports, which hold the results. Ask for that right, or leave out --wait."
        raise KeelError(reason="Forbidden", message=message)


def _narrowed(
    reader: Poller, configs: Sequence[ConfigStatus], nodes: Sequence[str], *, by_name: bool
) -> list[tuple[ConfigStatus, Sequence[str]]]:
    """Return each config with the nodes to ask. One that was named must match all that were named."""
    if by_name:
        for config in configs:
            requests.choose(reader, config, nodes)
        return [(config, nodes) for config in configs]
    known = reader.nodes()
    for name in nodes if known is not None else ():
        if name not in (names := [each.name for each in known or ()]):
            raise lookup.unknown_node(name, names)
    kept: list[tuple[ConfigStatus, Sequence[str]]] = []
    for config in configs:
        matching = {each.name for each in config.nodes}
        only = [name for name in nodes if name in matching or not config.knows_nodes]
        if only or (not nodes and (matching or not config.knows_nodes)):
            kept.append((config, only))
        else:
            output.note(f"{config.ref.key} is left out, as it matches {'none of those nodes' if nodes else 'no node'}.")
    if not kept:
        message = "There is nothing to run. Check each nodeSelector against: kubectl get nodes --show-labels"
        raise InputError(reason="NotSelected", message=message)
    return kept


def _wait(
    reader: Poller, sent: Sequence[Sent], timeout: timedelta | None, output_format: str
) -> list[list[NodeStatus]]:
    configs = [config for config, _ in sent]
    reader.follow({name for _, request in sent for name in request.nodes})

    def read(earlier: list[ConfigStatus]) -> list[ConfigStatus]:
        return reader.again_each(earlier, reverts_may_end=False)

    title = tables.count(len(sent), "config") if sent[1:] else configs[0].ref.key
    with tables.Waiting(title, output_format) as waiting:
        for latest in poll.poll(read(configs), read, timeout, waiting.warn):
            answers = [requests.answers(request, each) for (_, request), each in zip(sent, latest, strict=True)]
            every = [each for found in answers for each in found]
            if sent[1:]:
                waiting.show_totals(model.count(every), functools.partial(_show_each, sent, answers))
            else:
                waiting.show(every, latest[0])
            if not model.count(every)["waiting"]:
                break
    return answers


def _show_each(sent: Sequence[Sent], answers: Sequence[Sequence[NodeStatus]]) -> None:
    for (config, request), found in zip(sent, answers, strict=True):
        _show(config, request, found, titled=True)


def _show(config: ConfigStatus, request: RunRequest, answers: Sequence[NodeStatus] | None, *, titled: bool) -> None:
    if answers is None:
        output.message(f"{config.ref.key} on {lookup.some(request.nodes) or 'every matching node'}", label="requested")
        return
    if titled:
        output.result(f"{config.ref.key}:")
    tables.nodes(answers)


def _to_json(config: ConfigStatus, request: RunRequest, answers: Sequence[NodeStatus] | None) -> Object:
    ref, results = config.ref, {} if answers is None else {"results": [each.to_json() for each in answers]}
    return {
        "name": ref.name,
        "namespace": ref.namespace,
        "requestedAt": request.token,
        "nodes": request.nodes,
    } | results
