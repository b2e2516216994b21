"""Answering `keel plan`. This thread talks to the API server, and the worker does the checking between its passes."""

import contextlib
import dataclasses
import functools
import queue
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import timedelta

import structlog

from keel.agent.inputs.configs import StoredConfig
from keel.agent.inputs.node import NodeView
from keel.agent.parts import PLAN, SWEEP, Options, Parts
from keel.agent.preview import proposals
from keel.agent.preview.requests import PlanRequest, PlanRequests
from keel.api.effective.config import EffectiveConfig
from keel.api.v1 import nodeconfig, nodeplan
from keel.api.v1.nodeconfig import NodeConfig
from keel.api.v1.nodeplan import NodePlanResultSpec, NodePlanSpec, Prediction
from keel.api.v1.source import CONFIG_MAP_KEY
from keel.bundles.fetcher import Fetcher
from keel.bundles.sources import Downloader
from keel.bundles.store import Store
from keel.errors import CancelledError, KeelError
from keel.kube import resources
from keel.kube.client import Client, Query
from keel.kube.errors import ApiError, Ignoring
from keel.reconcile import faults
from keel.reconcile.preview.run import Previewer, Scene
from keel.reconcile.select import resolve
from keel.reconcile.select.resolve import Candidate
from keel.reconcile.select.types import Types
from keel.schedule import Schedule
from keel.state import history

_RETRY = timedelta(seconds=1)

log = structlog.get_logger()


class PlanResponder:
    """Answers each NodePlan once. An install that lacks them, or the right to read them, costs one warning."""

    def __init__(self, client: Client, options: Options, parts: Parts, previewer: Callable[[], Previewer]) -> None:
        self._client = client
        self._node_name = options.node_name
        self._parts = parts
        self._previewer = previewer
        self._due = Schedule()
        self._checks: queue.SimpleQueue[Callable[[NodeView], None]] = queue.SimpleQueue()
        self._answered: set[str] = set()
        self._requests = PlanRequests(client, options.namespaces, parts.stopping, self._due.add)

    def run(self) -> None:
        self._requests.watches.start()
        while keys := self._due.take():
            self._answered &= self._requests.uids()
            for key in keys:
                try:
                    self._answer(key)
                except (ApiError, CancelledError) as error:
                    log.warning("a plan was not answered", plan=key, message=getattr(error, "message", "It was ended."))
                except Exception:  # No request may stop the agent.
                    log.exception("a plan was not answered", plan=key)

    def stop(self) -> None:
        self._due.close()
        self._requests.watches.stop()

    def check(self, view: NodeView) -> None:
        """Run the queued checks. The worker calls this between two passes."""
        while not self._checks.empty():
            self._checks.get()(view)

    def _answer(self, key: str) -> None:
        first = self._requests.current(*key.partition("/")[::2])
        if first is None or first.uid in self._answered:
            return
        if first.spec.history_of is not None:
            self._answered.add(first.uid)
            if first.spec.history_of == self._node_name:
                self._send(first, self._history(first))
            return
        watched = set(filter(self._requests.watches.covering, first.spec.namespaces))
        requests = [
            each for name in sorted({first.namespace, *watched}) if (each := self._requests.current(name, first.name))
        ]
        view, live = self._parts.node.view, self._parts.configs.effective
        if len(requests) < len(watched) or view is None or live is None or self._parts.configs.is_behind():
            self._due.add(key, _RETRY)
            return
        self._answered |= {each.uid for each in requests}
        labels = view.facts.node.labels
        home = self._home(requests, live.namespace)
        proposed = {}
        for request in requests:
            effective = proposals.effective_config_of(request.namespace, request.spec, home, live)
            if isinstance(effective, KeelError):
                self._decline(requests, effective)
                return
            proposed[request.namespace] = self._proposed(request, labels, effective)
        concerned = [
            each
            for each in requests
            if any(
                proposals.selects(one, labels) or proposals.selects(self._live(one.ref.key), labels)
                for one in proposed[each.namespace]
            )
        ]
        if concerned:
            with self._bundles(requests, proposed, view) as fetcher:
                predictions = self._predict(requests, proposed, fetcher)
            for request in concerned:
                self._publish(request, _share(predictions, request, concerned))

    def _history(self, request: PlanRequest) -> NodePlanResultSpec:
        """Read it here, so that the answer does not wait for a run. A namespace's admin can read the answer."""
        spec = NodePlanResultSpec(planUID=request.uid, node=self._node_name)
        try:
            own, others = history.of_namespace(history.lines(self._parts.state_dir), request.namespace)
        except KeelError as error:
            return spec.model_copy(update={"history_error": error.message})
        elsewhere = {each: self._requests.watches.covering(each) is not None for each in others}
        return spec.model_copy(update={"history": own, "history_elsewhere": elsewhere})

    def _home(self, requests: Sequence[PlanRequest], namespace: str) -> NodePlanSpec | None:
        """Return the request in Keel's namespace, if it matters. This agent may not be watching there."""
        if all(each.spec.config_namespace != namespace for each in requests):
            return None
        if watched := next((each for each in requests if each.namespace == namespace), None):
            return watched.spec
        query = Query(resources.PLANS, namespace, requests[0].name)
        with Ignoring(403):
            if found := self._requests.persist(requests[0], lambda: self._client.list(query)):
                return NodePlanSpec.model_validate(found[0]["spec"])
        return None

    def _decline(self, requests: Sequence[PlanRequest], cause: KeelError) -> None:
        words = {"reason": cause.reason, "message": cause.message}
        for request in requests:
            if keys := [f"{request.namespace}/{each.name}" for each in request.spec.configs]:
                self._publish(request, [Prediction(config=key, state="unknown", **words) for key in keys])

    def _live(self, key: str) -> StoredConfig | None:
        stored = self._parts.configs.get(key)
        return None if stored is None or stored.reverting else stored

    def _proposed(self, request: PlanRequest, labels: Mapping[str, str], effective: EffectiveConfig) -> list[Candidate]:
        found = []
        for proposal in request.spec.configs:
            live = self._live(f"{request.namespace}/{proposal.name}")
            each = proposals.candidate(request.namespace, proposal, live, effective)
            if isinstance(each.config, NodeConfig) and proposals.selects(each, labels):
                read = functools.partial(proposals.inputs, self._client, each.config, request.spec)
                each = dataclasses.replace(each, inputs=self._requests.persist(request, read))
            found.append(each)
        return found

    @contextlib.contextmanager
    def _bundles(
        self, requests: Sequence[PlanRequest], proposed: Mapping[str, list[Candidate]], view: NodeView
    ) -> Iterator[Fetcher]:
        """Fetch the proposals' bundles here, where no run waits. The next pass removes what only the plan used."""
        settings, bundles = self._previewer().settings, Store(self._parts.fetcher.store.directory)
        read = functools.partial(proposals.read, self._client, {each.namespace: each.spec for each in requests})
        sent = (one.version().data.get(CONFIG_MAP_KEY) for each in requests for one in each.spec.config_maps)
        fetcher = Fetcher(bundles, Downloader(read, settings.root, contents=list(filter(None, sent))))
        types = Types(
            self._previewer().registry, fetcher, settings.state_dir, lambda: self._requests.is_over(requests[0])
        )
        with_a_source = [
            each
            for listed in proposed.values()
            for each in listed
            if isinstance(each.config, NodeConfig) and each.config.spec.source
        ]
        try:
            for each in with_a_source:
                types.request(resolve.resolve(each, settings.default_interval), view.facts)
            yield fetcher
        finally:
            bundles.close()
            if with_a_source:
                self._parts.schedule.add(SWEEP)

    def _predict(
        self, requests: Sequence[PlanRequest], proposed: Mapping[str, list[Candidate]], fetcher: Fetcher
    ) -> list[Prediction]:
        first, done = requests[0], threading.Event()
        predictions: list[Prediction] = []
        candidates = [each for listed in proposed.values() for each in listed]

        def check(view: NodeView) -> None:
            try:
                if not self._requests.is_over(first):
                    withheld = {
                        each.ref.key: cause
                        for request in requests
                        for each in proposed[request.namespace]
                        if (cause := proposals.withheld(each, request.spec, view.facts, fetcher))
                    }
                    scene = dataclasses.replace(
                        self._scene(view, candidates, withheld, first.deadline), fetcher=fetcher
                    )
                    is_over = self._parts.heartbeat.with_each(lambda: self._requests.is_over(first))
                    predictions.extend(self._previewer().preview(scene, is_over))
            except CancelledError:
                pass
            except Exception as error:
                fault = faults.explain(error, [each.ref.key for each in candidates])
                words = {"reason": fault.reason, "message": fault.message}
                predictions.extend(Prediction(config=each.ref.key, state="unknown", **words) for each in candidates)
            finally:
                done.set()

        self._checks.put(check)
        self._parts.schedule.add(PLAN)
        done.wait()
        return predictions

    def _scene(
        self, view: NodeView, proposed: list[Candidate], withheld: Mapping[str, KeelError], deadline: float
    ) -> Scene:
        live, entries = {}, {}
        for key in self._parts.listing.known():
            if stored := self._live(key):
                live[key] = stored.candidate(self._parts.triggers, view.facts.node.labels)
                if last := self._parts.history.last_run(stored, view):
                    entries[key] = last.entry
        left = timedelta(seconds=deadline - time.monotonic())
        return Scene(view.facts, view.boot_id, view.paused, live, entries, proposed, withheld, left)

    def _publish(self, request: PlanRequest, predictions: Sequence[Prediction]) -> None:
        bounded = proposals.bounded(predictions, request.spec.diff_bytes)
        self._send(request, NodePlanResultSpec(planUID=request.uid, node=self._node_name, predictions=bounded))

    def _send(self, request: PlanRequest, spec: NodePlanResultSpec) -> None:
        kind = {"apiVersion": nodeconfig.API_VERSION, "kind": resources.PLANS.kind}
        metadata = {
            "name": str(uuid.uuid4()),  # Unforeseeable, so that no other node can take it first.
            "labels": {nodeplan.LABEL: request.name},
            "ownerReferences": [kind | {"name": request.name, "uid": request.uid}],
        }
        body = resources.PLAN_RESULTS.body(metadata, spec.model_dump(mode="json", by_alias=True, exclude_none=True))
        self._requests.persist(
            request, lambda: self._client.create(resources.PLAN_RESULTS, body, namespace=request.namespace)
        )
        log.info("plan answered", plan=f"{request.namespace}/{request.name}")


def _share(predictions: list[Prediction], request: PlanRequest, answered: list[PlanRequest]) -> list[Prediction]:
    """Return one result's predictions. The first also tells of other namespaces' configs, without their diffs."""
    own = [each for each in predictions if each.config.startswith(f"{request.namespace}/")]
    told = tuple(f"{each.namespace}/" for each in answered)
    others = [each for each in predictions if request is answered[0] and not each.config.startswith(told)]
    return own + [each.model_copy(update={"diff": ""}) for each in others]
