"""Reading what a config's status depends on, once or until there is a result."""

import contextlib
import functools
import itertools
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import TypeVar

import pydantic

from keel.api.effective.config import EffectiveConfig
from keel.api.progress import NodeInfo
from keel.api.v1 import status
from keel.api.v1.noderollout import NodeRollout, NodeRolloutSpec
from keel.errors import KeelError
from keel.fleet import lookup
from keel.fleet.status import entries, summarize
from keel.fleet.status.causes import Causes
from keel.fleet.status.desired import DesiredReader, is_judged
from keel.fleet.status.entries import Reports
from keel.fleet.status.model import ConfigStatus
from keel.kube import resources
from keel.kube.client import Client, Query
from keel.kube.errors import ApiError, Ignoring
from keel.kube.resources import Object

POLL_SECONDS = 1.0
MOST_NODES_LISTED = 300
"""Past this, reading every report takes seconds."""
_MOST_FOLLOWED = 20
_NODES_FRESH_SECONDS = 15.0
_CAUSES_FRESH_SECONDS = 5.0

T = TypeVar("T")


class Poller:
    """Reads configs' statuses. It keeps the list of Nodes for a while, and the rest until `refresh`."""

    def __init__(self, client: Client, config_namespace: str | None = None, *, every_node: bool = False) -> None:
        """Without `every_node`, a large cluster in reports mode is told by the controller's summary and sample."""
        self._client = client
        self._desired = DesiredReader(client, config_namespace)
        self._every_node = every_node
        self._nodes: list[NodeInfo] | None = None
        self._listed_at: float | None = None
        self._reports: Reports | None = None
        self._has_fresh_reports = False
        self._followed: Collection[str] = ()
        self._asked: Collection[str] = ()
        self._causes: Causes | None = None
        self._causes_at = 0.0

    def nodes(self) -> list[NodeInfo] | None:
        """Return the Nodes, or None if the user may not list them."""
        if self._listed_at is None or time.monotonic() - self._listed_at > _NODES_FRESH_SECONDS:
            found = lookup.list_if_allowed(self._client, Query(resources.NODES))
            self._nodes = None if found is None else [NodeInfo.of(each) for each in found]
            self._listed_at, self._causes = time.monotonic(), None
        return self._nodes

    def refresh(self) -> None:
        self._desired.keelconfigs.cache_clear()
        self._has_fresh_reports = False

    def follow(self, names: Collection[str]) -> None:
        """From now on only these nodes matter. If they are a few of many, the others' reports are not read again."""
        self._asked = set(names)
        if len(names) <= _MOST_FOLLOWED and len(self._reports or ()) > MOST_NODES_LISTED:
            self._followed = names

    def of(self, stored: Object) -> ConfigStatus:
        found, namespace = self._read(stored), self._desired.namespace(stored)
        if self._causes is None or time.monotonic() - self._causes_at > _CAUSES_FRESH_SECONDS:
            self._causes, self._causes_at = Causes(self._client, self._nodes, namespace), time.monotonic()
        effective = self._desired.keelconfigs(namespace)
        settings = effective.spec.maintenance if isinstance(effective, EffectiveConfig) else None
        return self._causes.explain(found, settings, self._asked)

    def _read(self, stored: Object) -> ConfigStatus:
        desired = self._desired.of(stored)
        raw, overview, record = desired.raw, status.overview_of(stored), self._rollout_record(desired.raw)
        is_sampled = overview.status_mode == "reports"
        is_current = is_judged(raw) and desired.revision in (None, overview.revision or "")
        may_sum_up = is_current and not self._every_node
        if is_sampled and may_sum_up and self._is_large:
            return summarize.summed_up(desired, record)
        reports, nodes = self._read_reports(raw), self.nodes()
        if is_sampled and reports is None:
            return summarize.summed_up(desired, record) if may_sum_up else summarize.unseen(desired, nodes, record)
        if reports:
            uids = None if nodes is None else {each.name: each.uid for each in nodes}
            whole = entries.folded(stored, reports, uids)
            # With no controller, the entries are also evidence of which KeelConfigs are in use.
            desired = (
                replace(desired, raw=raw | {"status": whole["status"]}) if overview.summary else self._desired.of(whole)
            )
        found = summarize.of(desired, nodes, record)
        if desired.caveat and is_current and overview.summary and overview.summary.matched != found.matched:
            # A specPatch may have changed the selector.
            return summarize.summed_up(desired, record) if may_sum_up else summarize.of(desired, None, record)
        return found

    def again(self, earlier: ConfigStatus) -> ConfigStatus:
        """Read the same NodeConfig anew. A result never rests on an old list of Nodes."""
        return self.again_each([earlier], reverts_may_end=False)[0]

    def again_each(self, earlier: Sequence[ConfigStatus], *, reverts_may_end: bool = True) -> list[ConfigStatus]:
        """Read them anew, with one list of reports for all. One that has been reverted and is gone is left out."""
        present = []
        for each in earlier:
            ref = each.ref
            raw = lookup.get_if_present(self._client, resources.NODECONFIGS, ref.name, ref.namespace)
            if raw is not None and raw["metadata"]["uid"] == ref.uid:
                present.append((each, raw))
            elif not (each.reverting and reverts_may_end):
                raise KeelError(reason="ConfigGone", message=f"NodeConfig {ref.key} was deleted during the wait.")
        self.refresh()
        now = [self.of(raw) for _, raw in present]
        if any(each.result and not before.result for each, (before, _) in zip(now, present, strict=True)):
            self._listed_at = None
            return [self.of(raw) for _, raw in present]
        return now

    @functools.cached_property
    def _is_large(self) -> bool:
        most = MOST_NODES_LISTED + 1
        counts = (entries.count_up_to(self._client, each, most) for each in (resources.NODES, resources.REPORTS))
        return next((each for each in counts if each is not None), 0) == most

    def _read_reports(self, raw: Object) -> Reports | None:
        if self._has_fresh_reports:
            return self._reports
        if self._followed and self._reports:
            names = {*self._followed, *itertools.islice(raw["status"].get("nodes") or (), _MOST_FOLLOWED)}
            others = {name: each for name, each in self._reports.items() if name not in names}
            self._reports = {**others, **(entries.read(self._client, names) or {})}
        else:
            self._reports = entries.read(self._client)
        self._has_fresh_reports = True
        return self._reports

    def _rollout_record(self, raw: Object) -> NodeRolloutSpec | None:
        """Return the config's NodeRollout, if it can be read. It only adds detail."""
        if raw["spec"].get("rollout") is not None:
            with Ignoring(403, 404), contextlib.suppress(pydantic.ValidationError):
                return NodeRollout.model_validate(self._client.get(resources.ROLLOUTS, raw["metadata"]["uid"])).spec
        return None


def poll(first: T, read: Callable[[T], T], timeout: timedelta | None, warn: Callable[[str], None]) -> Iterator[T]:
    """Yield `first`, then fresh readings until the time is up. An API server that is away is waited for."""
    deadline = time.monotonic() + (timeout.total_seconds() if timeout else float("inf"))
    latest, failing, took = first, False, 0.0
    yield latest
    while (left := deadline - time.monotonic()) > 0:
        time.sleep(min(max(POLL_SECONDS, took), left))  # A reading of thousands of nodes is a load on the API server.
        began = time.monotonic()
        try:
            latest, failing = read(latest), False
        except ApiError as error:
            if error.status is not None and error.status < 500 and error.status != 429:
                raise
            if not failing:
                warn(f"{error.message} Still trying.")
            failing = True
        else:
            took = time.monotonic() - began
            yield latest
