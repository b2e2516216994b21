"""The agent's Prometheus metrics."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from keel.api.v1.status import NodeEntry
from keel.reconcile.outcome import Outcome

_BUCKETS = (0.01, 0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 600)


class Metrics:
    """Counts runs and shows each config's state. Its label is `config`, as Prometheus gives `namespace` to the pod."""

    def __init__(
        self,
        registry: CollectorRegistry,
        *,
        queue_depth: Callable[[], int],
        unsent: Callable[[], int],
        paused: Callable[[], bool],
    ) -> None:
        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(name, meaning, labels, registry=registry)

        self.registry = registry
        self.in_pass: set[str] = set()
        """The keys of the present pass that have no result yet."""
        self._shown: dict[str, NodeEntry] = {}
        self._runs = Counter("keel_runs", "Runs that have ended.", ["type", "result"], registry=registry)
        self._changes = Counter("keel_changes", "Runs that changed the host.", ["type"], registry=registry)
        self._skips = Counter("keel_footprint_runs", "Runs that needed no Ansible.", ["type"], registry=registry)
        self._durations = Histogram(
            "keel_run_duration_seconds",
            "From a run's start to its result, restarts included.",
            ["type", "result"],
            buckets=_BUCKETS,
            registry=registry,
        )
        self._failing = gauge("keel_config_failing", "1 if the config's last run failed.", "config")
        self._pending = gauge("keel_restart_pending", "1 while a restart is pending for the config.", "config")
        self._reboot = gauge("keel_reboot_pending", "1 while a reboot is pending for the config.", "config")
        self._reboots = Counter("keel_reboots", "Reboots that Keel asked for, counted after each.", registry=registry)
        self._success = gauge("keel_last_success_timestamp_seconds", "When the config last succeeded.", "config")
        gauge("keel_queue_depth", "Configs that are running or queued.").set_function(
            lambda: queue_depth() + len(self.in_pass)
        )
        gauge("keel_status_writes_pending", "Results that the API server does not have yet.").set_function(unsent)
        gauge("keel_paused", "1 while the Node's annotation stops all runs.").set_function(paused)

    def count(self, outcome: Outcome) -> None:
        kind = outcome.type or "invalid"
        self._runs.labels(kind, outcome.result).inc()
        self._durations.labels(kind, outcome.result).observe(outcome.seconds)
        self._changes.labels(kind).inc(outcome.changed)
        self._skips.labels(kind).inc(outcome.from_footprint)

    def count_reboot(self) -> None:
        self._reboots.inc()

    def show(self, key: str, entry: NodeEntry) -> None:
        if self._shown.get(key) is entry:
            return
        if key not in self._shown or _flags(self._shown[key]) != _flags(entry):
            for gauge, is_set in zip((self._failing, self._pending, self._reboot), _flags(entry), strict=True):
                gauge.labels(key).set(is_set)
        self._shown[key] = entry
        if entry.last_result == "success" and entry.last_run_time:
            self._success.labels(key).set(entry.last_run_time.timestamp())

    def forget(self, key: str) -> None:
        self._shown.pop(key, None)
        for gauge in (self._failing, self._pending, self._reboot, self._success):
            gauge.remove(key)


def _flags(entry: NodeEntry) -> tuple[bool, bool, bool]:
    return entry.last_result == "error", entry.restart_pending, bool(entry.reboot_pending)
