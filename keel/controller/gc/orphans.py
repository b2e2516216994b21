"""Deletes the reports whose Node is gone, without waiting for the garbage collector."""

import structlog

from keel.controller.cache.caches import Caches
from keel.controller.gc import pruning
from keel.controller.writing import NotYetError
from keel.kube.client import Client
from keel.kube.errors import Ignoring
from keel.kube.resources import REPORTS

# Status writes wait meanwhile.
_MOST_AT_ONCE = 50

log = structlog.get_logger()


def delete(client: Client, known: Caches) -> None:
    nodes = known.nodes()
    # One that a Node of the same name has outlived is left to that node's agent, which may be rewriting it.
    orphans = sorted(known.reports.all().keys() - nodes.keys())
    for name in orphans[:_MOST_AT_ONCE]:
        if pruning.confirm(client, {name: None}):
            with Ignoring(404):
                client.delete(REPORTS, name)
                log.info("report deleted", node=name)
    if orphans[_MOST_AT_ONCE:]:
        raise NotYetError
