"""The KeelConfigs of Keel's namespace, kept combined."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import structlog

from keel.api.effective import merge
from keel.api.effective.config import EffectiveConfig
from keel.api.effective.merge import SetError
from keel.kube import resources
from keel.kube.client import Client
from keel.kube.errors import ApiError
from keel.kube.resources import Object
from keel.kube.watch import Watch

_POLL_SECONDS = 0.1
# A KeelConfig is also deleted to be replaced or renamed, and in an uninstall. Nodes must not run without it meanwhile.
_DELETION_SECONDS = 3

log = structlog.get_logger()


@dataclass(frozen=True)
class Location:
    namespace: str
    chosen: bool
    """If not, the install may be one from before KeelConfigs, which lacks the right to read them."""

    def holds_none(self, error: ApiError) -> bool:
        return error.status == 404 or (error.status == 403 and not self.chosen)


def combine(namespace: str, stored: Iterable[Object]) -> EffectiveConfig:
    """Return stored KeelConfigs combined, or raise SetError."""
    ordered = sorted(stored, key=lambda each: each["metadata"]["name"])
    return EffectiveConfig.of(namespace, {each["metadata"]["name"]: merge.parse_spec(each) for each in ordered})


class KeelConfigs:
    """Watches and combines the KeelConfigs. `current` is the latest set that loaded, if any has."""

    def __init__(self, client: Client, location: Location, on_change: Callable[[], None]) -> None:
        """`on_change` is called on any change to a KeelConfig, even one that leaves `current` as it is."""
        self.current: EffectiveConfig | None = None
        self.fault: SetError | None = None
        self._location = location
        self._on_change = on_change
        self._lock = threading.Lock()
        self._stored: list[Object] = []
        self._grace: threading.Timer | None = None
        self._watch = Watch(
            client, resources.KEELCONFIGS, namespace=location.namespace, transform=_reduce, on_change=self._changed
        )

    def load(self, stopping: threading.Event) -> None:
        """Begin to watch, and return once there is a configuration or the process stops.

        Raises:
            SetError: The first set does not load, so there is no earlier one to keep.
        """
        self._watch.start()
        while self.current is None and not stopping.wait(_POLL_SECONDS):
            if self.fault:
                raise self.fault
            if (error := self._watch.error) and self._location.holds_none(error):
                self._changed("")

    def stop(self) -> None:
        self._watch.stop()

    def catch_up(self) -> None:
        """Retry a failed watch now. Call it before showing a new spec, whose KeelConfig may not have been seen."""
        self._watch.retry_now()

    def unready(self) -> str | None:
        if self.current:
            return None
        return self._watch.error.message if self._watch.error else "KeelConfigs have not been listed yet."

    def is_healthy(self) -> bool:
        """Return whether `current` follows the cluster, or the install is one that has no KeelConfigs."""
        error = self._watch.error
        excused = error is not None and not self._watch.synced.is_set() and self._location.holds_none(error)
        return self.current is not None and (error is None or excused)

    def stored(self) -> tuple[list[Object], SetError | None]:
        """Return the KeelConfigs as they were last combined, and why they did not load."""
        with self._lock:
            return self._stored, self.fault

    def _changed(self, _: str) -> None:
        with self._lock:
            if not self._watch.items().keys() >= set(map(resources.key_of, self._stored)):
                if self._grace is None:
                    self._grace = threading.Timer(_DELETION_SECONDS, self._reload)
                    self._grace.daemon = True
                    self._grace.start()
                return
        self._reload()

    def _reload(self) -> None:
        with self._lock:
            if self._grace:
                self._grace.cancel()
            self._grace, self._stored = None, list(self._watch.items().values())
            try:
                effective = combine(self._location.namespace, self._stored)
            except SetError as error:
                if self.current and not (self.fault and self.fault.message == error.message):
                    log.error("the previous configuration stays", reason=error.reason, message=error.message)
                self.fault = error
            else:
                if effective != self.current:
                    if self.current or self._stored:
                        log.info("configuration loaded", keelconfigs=sorted(map(resources.key_of, self._stored)))
                    self.current = effective
                self.fault = None
        self._on_change()


def _reduce(raw: Object) -> Object:
    metadata = {field: raw["metadata"][field] for field in ("name", "namespace", "uid", "generation")}
    return {"metadata": metadata, "spec": raw.get("spec"), "status": raw.get("status")}
