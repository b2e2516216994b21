"""The webhook's start-up, telemetry and stop."""

from typing import Any

import structlog
from prometheus_client import Counter, Gauge, Histogram

import keel
from keel import metrics, probes
from keel.errors import KeelError
from keel.registry.catalog import Registry
from keel.service import Lifetime
from keel.webhook import review
from keel.webhook.certificate import Certificate
from keel.webhook.connections import Limits
from keel.webhook.server import Server

_DRAIN_SECONDS = 10

log = structlog.get_logger()


class Webhook:
    def __init__(
        self,
        address: str,
        certificate: Certificate,
        registry: Registry,
        read_keelconfigs: review.KeelConfigReader | None,
    ) -> None:
        self._read_keelconfigs = read_keelconfigs
        self._registry = registry
        self._lifetime = Lifetime()
        self._server = Server(address, certificate, self._review, Limits())
        self._metrics = own = metrics.registry({})
        self._reviews = Counter("keel_webhook_reviews_total", "Reviews answered.", ["result"], registry=own)
        for result in ("allowed", "denied"):
            self._reviews.labels(result)
        self._duration = Histogram("keel_webhook_review_duration_seconds", "Time to answer a review.", registry=own)
        stale = Gauge("keel_webhook_certificate_stale", "1 while the certificate's files are unusable.", registry=own)
        stale.set_function(lambda: certificate.is_stale)

    def run(self, http_address: str | None) -> bool:
        """Serve until SIGTERM or SIGINT. Return False if a thread's crash ended it instead."""
        self._lifetime.stop_on_signals()
        probes.serve(http_address, {"/healthz": self._lifetime.unhealthy, "/readyz": self._unready}, self._metrics)
        self._lifetime.spawn("https", self._server.serve_forever)
        port, types = self._server.server_address[1], ",".join(sorted(self._registry.types))
        log.info("webhook started", port=port, types=types, version=keel.__version__)
        self._lifetime.stopping.wait()
        self._server.drain(_DRAIN_SECONDS)
        log.info("webhook stopped")
        return not self._lifetime.crashed

    def _review(self, body: bytes) -> dict[str, Any]:
        request = review.read(body)
        with self._duration.time():
            result = review.check(request, self._current_roles(), self._read_keelconfigs)
        self._reviews.labels("denied" if result.problems else "allowed").inc()
        if result.problems:
            # Reasons only: a message can quote a param's value.
            reasons = ",".join(sorted({each.reason for each in result.problems}))
            log.info("config denied", config=f"{request.namespace}/{request.name}", reasons=reasons)
        return review.answer(request, result)

    def _current_roles(self) -> Registry:
        """List the roles again. That is cheap, since a review reads only the role that it needs."""
        try:
            self._registry = self._registry.rescanned()
        except KeelError as error:
            log.warning("the roles were not listed again", reason=error.reason, message=error.message)
        return self._registry

    def _unready(self) -> str | None:
        return "The webhook is stopping." if self._lifetime.stopping.is_set() else None
