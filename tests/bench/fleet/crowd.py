"""Thousands of agents in one process: their own watch, status and Event code, with every run an instant success."""

import collections
import concurrent.futures
import queue
import threading
import time
from datetime import UTC, datetime, timedelta

from keel.agent import parts, spread
from keel.agent.inputs.listing import Listing
from keel.agent.status.events import Events
from keel.agent.status.publisher import Publisher
from keel.agent.status.stores import REPORT
from keel.api.effective.config import EffectiveConfig
from keel.api.v1.nodeconfig import ConfigRef
from keel.kube import client as kube
from keel.reconcile import report
from keel.reconcile.outcome import Outcome
from keel.reconcile.select import resolve
from keel.schedule import Schedule

# The API server shares this machine. Without a limit, its queue would turn into thousands of TLS handshakes.
_IN_FLIGHT = threading.Semaphore(16)
_SHARED_CLIENTS = 8


def resolved(raw):
    metadata = raw["metadata"]
    ref, config = ConfigRef(metadata["namespace"], metadata["name"], metadata["uid"]), EffectiveConfig().parse(raw)
    candidate = resolve.Candidate(ref, metadata["generation"], config.spec.node_selector, config)
    return resolve.resolve(candidate, timedelta(minutes=10))


def entry(config, node_uid, *, changed, at):
    reason, message = ("Changed", "configuration applied") if changed else ("Unchanged", "no changes")
    return report.entry_of(config, Outcome(config.ref, "success", reason, message, changed=changed), node_uid, at, None)


class Meter:
    """A real client that counts its requests, and the bytes of JSON that it is sent, after any decompression."""

    def __init__(self, kubeconfig):
        self.client = kube.connect(kubeconfig, timeout=120)
        self.received, self.requests, self.last_write = 0, [], 0
        transport = self.client._transport
        send, stream, decode = transport.send, transport.stream, transport._decode

        def counted_send(request):
            self.requests.append(time.monotonic())
            with _IN_FLIGHT:
                answer = send(request)
            if request.method != "GET" and "/events" not in request.path:
                self.last_write = time.monotonic()
            return answer

        def counted_stream(request, silence):
            self.requests.append(time.monotonic())
            with _IN_FLIGHT:
                return stream(request, silence)

        def counted_decode(request, data):
            self.received += len(data)
            return decode(request, data)

        transport.send, transport.stream, transport._decode = counted_send, counted_stream, counted_decode


class _Borrowed:
    """Another agent's Listing, under this node's name."""

    def __init__(self, listing, node_name):
        self._listing, self.node_name = listing, node_name

    def __getattr__(self, name):
        return getattr(self._listing, name)


class _SharedLoops:
    """Runs many Publishers' loops on a few threads. Thousands of threads would only fight for the interpreter."""

    def __init__(self):
        self._due, self._publishers = Schedule(), {}
        self._pool = concurrent.futures.ThreadPoolExecutor(_SHARED_CLIENTS)
        _spawn(self._run)

    def start(self, name, publisher):
        self._publishers[name] = publisher, threading.Lock()
        publisher._store.due.add = lambda _, delay=timedelta(0): self._due.add(name, delay)
        self._due.add(name)

    def _run(self):
        while names := self._due.take():
            for name in names:
                self._pool.submit(self._send, *self._publishers[name])

    @staticmethod
    def _send(publisher, lock):
        with lock:
            if publisher.unready():
                publisher._load()
            publisher._send(REPORT)


class Agent:
    """With a `leader`, it has no watch of its own, and learns of a change when that agent has fetched it."""

    def __init__(self, crowd, node, meter, leader=None):
        self.meter, self.followers, self.started_at = meter, [], None
        self._crowd, self._leader, self._uid, self._last = crowd, leader, node["uid"], {}
        name, client = node["name"], meter.client
        self.listing = _Borrowed(leader.listing, name) if leader else Listing(client, name, [], self._changed)
        store = parts.STORES[crowd.mode](client, self.listing, lambda: self._uid)
        if leader:
            leader.followers.append(self)
            store._own.follow = lambda _: None
        self.publisher = Publisher(store, self.listing)
        self._events = Events(client, name, store.events_sampled_from)
        self._sends_events = False

    def start(self):
        self.started_at = time.monotonic()
        if self._leader:
            self._crowd.loops.start(self.listing.node_name, self.publisher)
        else:
            _spawn(self.publisher.run)
            _spawn(self.listing.run)
        self._crowd.due.put(self)

    def has_run(self):
        return bool(self._last)

    def run_pass(self):
        """Return False if it is too early. After a start each config runs once, as if its interval were over."""
        if self.listing.unready() or self.publisher.unready():
            return False
        with self.publisher.together():
            for key in self.listing.known():
                listed, last = self.listing.get(key), self._last.get(key)
                if listed and not (last and last.observed_generation == listed.metadata["generation"]):
                    self._run(self._crowd.resolved(key, listed), last or self.publisher.entry(key))
        return True

    def _run(self, config, previous):
        changed = previous is None or previous.revision != config.revision
        made = self._last[config.ref.key] = entry(config, self._uid, changed=changed, at=datetime.now(UTC))
        self.publisher.publish(config.ref, made, previous, routine=True)
        self._events.record(config.ref, made, previous)
        if not self._sends_events and not self._events._unsent.empty():  # It spares most agents a thread.
            self._sends_events = True
            _spawn(self._events.run)

    def _changed(self, _):
        for agent in (self, *self.followers):
            if agent.has_run():
                self._crowd.due.put(agent)


class Crowd:
    def __init__(self, kubeconfig, nodes, mode, watchers):
        self.mode, self.due, self._resolved = mode, queue.SimpleQueue(), {}
        self.loops = _SharedLoops()
        self.watchers = [Agent(self, node, Meter(kubeconfig)) for node in nodes[:watchers]]
        shared = [Meter(kubeconfig) for _ in range(_SHARED_CLIENTS)]
        self.meters = [*shared, *(each.meter for each in self.watchers)]
        self.agents = self.watchers + [
            Agent(self, node, shared[number % len(shared)], self.watchers[number % watchers])
            for number, node in enumerate(nodes[watchers:])
        ]
        _spawn(self._work)

    def start(self, state_dir):
        """Start each agent after its own wait, as if all had been restarted now."""
        spread.FleetSize(state_dir).note(len(self.agents))
        began = time.monotonic()
        waits = [(spread.FleetSize(state_dir).start_delay().total_seconds(), each) for each in self.agents]
        for seconds, agent in sorted(waits, key=lambda each: each[0]):
            time.sleep(max(0, began + seconds - time.monotonic()))
            agent.start()

    def is_idle(self):
        return all(each.has_run() and not each.publisher.unsent() for each in self.agents)

    def most_starts_in_a_second(self):
        return max(collections.Counter(int(each.started_at) for each in self.agents).values())

    def resolved(self, key, listed):
        if (edition := (key, listed.metadata["generation"])) not in self._resolved:
            self._resolved[edition] = resolved({"metadata": listed.metadata, "spec": listed.spec})
        return self._resolved[edition]

    def _work(self):
        early, looked_at = [], 0
        while True:
            try:
                agents = [self.due.get(timeout=0.5)]
            except queue.Empty:
                agents = []
            if time.monotonic() > looked_at + 0.5:
                agents, early, looked_at = agents + early, [], time.monotonic()
            early += [each for each in agents if not each.run_pass()]


def _spawn(target):
    threading.Thread(target=target, daemon=True).start()
