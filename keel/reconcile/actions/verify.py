"""Verifying: the health check, and under a rollback the API server's answer too."""

import functools
from datetime import timedelta

import structlog

from keel.api.validation import duration
from keel.errors import KeelError
from keel.host import health, output
from keel.reconcile.actions import causes
from keel.reconcile.change import Change, Runtime
from keel.render.healthcheck import Probe
from keel.render.rendered import RenderedConfig

UNHEALTHY = "HealthCheckFailed"
_CLUSTER_PATIENCE = timedelta(seconds=30)
_MOST_QUOTED, _MOST_QUOTED_BESIDE_A_UNIT = 200, 80

log = structlog.get_logger()


def verify(runtime: Runtime, change: Change) -> None:
    rendered = change.job.rendered
    assert rendered
    if rendered.probe:
        log.info("checking health", config=change.job.key)
        _check_health(runtime, change, rendered, rendered.probe)
    if not change.backup:
        change.state.note_check(None)
    elif change.backup.terms.needs_cluster:
        _reach_the_cluster(runtime, cluster_patience(rendered))


def cluster_patience(rendered: RenderedConfig) -> timedelta:
    return rendered.probe.timeout if rendered.probe else _CLUSTER_PATIENCE


def _check_health(runtime: Runtime, change: Change, rendered: RenderedConfig, probe: Probe) -> None:
    root = runtime.settings.root
    once = functools.partial(health.try_url if probe.is_url else health.try_command, root, probe.text)
    fault = health.keep_trying(
        lambda seconds: once(seconds, runtime.cancelled), probe.timeout.total_seconds(), runtime.cancelled
    )
    if fault is None:
        return
    message = f"The health check did not pass within {duration.format(probe.timeout)}: {fault.what}"
    units, printed = causes.of_health_check(runtime, change.job, change.started_at or 0), fault.output.strip()
    if printed and causes.may_hold_a_secret(runtime, rendered, f"{probe.text} {printed}"):
        message, printed = f"{message}. Its output is hidden, as it may hold a Secret", ""
    elif printed := runtime.secrets.hide(printed):
        most = _MOST_QUOTED_BESIDE_A_UNIT if units else _MOST_QUOTED
        message += f" ({output.abridged(printed.splitlines()[-1], most)})"
    raise KeelError(
        reason=UNHEALTHY,
        message=" ".join([f"{message}.", *(sentence for sentence, _ in units)]),
        detail="\n\n".join(filter(None, [printed, *(excerpt for _, excerpt in units)])),
    )


def _reach_the_cluster(runtime: Runtime, patience: timedelta) -> None:
    def ask(_: float) -> health.Fault | None:
        return None if runtime.source.reaches_cluster() else health.Fault("no answer")

    if health.keep_trying(ask, patience.total_seconds(), runtime.cancelled):
        message = f"The API server answered before the change, and not within {duration.format(patience)} after it."
        raise KeelError(reason="ClusterUnreachable", message=message)
