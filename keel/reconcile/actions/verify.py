"""Verifying: the health check, and under a rollback the API server's answer too."""

import functools
from datetime import timedelta

import structlog

from keel.api.validation import duration
from keel.errors import KeelError
from keel.host import footprint, health, output
from keel.reconcile.change import Change, Runtime
from keel.render.healthcheck import Probe
from keel.render.rendered import RenderedConfig
from keel.state.sensitive import SensitivePaths

UNHEALTHY = "HealthCheckFailed"
_CLUSTER_PATIENCE = timedelta(seconds=30)
_MOST_QUOTED = 200

log = structlog.get_logger()


class UnhealthyError(KeelError):
    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(reason=UNHEALTHY, message=message)
        self.output = output
        """What the check printed, if it may be shown."""


def verify(runtime: Runtime, change: Change) -> None:
    rendered = change.job.rendered
    assert rendered
    if rendered.probe:
        log.info("checking health", config=change.job.key)
        _check_health(runtime, rendered, rendered.probe)
    if not change.backup:
        change.state.note_check(None)
    elif change.backup.terms.needs_cluster:
        _reach_the_cluster(runtime, cluster_patience(rendered))


def cluster_patience(rendered: RenderedConfig) -> timedelta:
    return rendered.probe.timeout if rendered.probe else _CLUSTER_PATIENCE


def _check_health(runtime: Runtime, rendered: RenderedConfig, probe: Probe) -> None:
    root, written = runtime.settings.root, rendered.written_paths or ()
    once = functools.partial(health.try_url if probe.is_url else health.try_command, root, probe.text)
    fault = health.keep_trying(
        lambda seconds: once(seconds, runtime.cancelled), probe.timeout.total_seconds(), runtime.cancelled
    )
    if fault is None:
        return
    message = f"The health check did not pass within {duration.format(probe.timeout)}: {fault.what}"
    if not (printed := fault.output.strip()):
        raise UnhealthyError(f"{message}.")
    paths = {*written, *footprint.realpaths(root, written)}
    if rendered.sensitive or SensitivePaths(runtime.settings.state_dir).matches(paths, f"{probe.text} {printed}"):
        raise UnhealthyError(f"{message}. Its output is hidden, as it may hold a Secret.")
    raise UnhealthyError(f"{message} ({output.abridged(printed.splitlines()[-1], _MOST_QUOTED)}).", printed)


def _reach_the_cluster(runtime: Runtime, patience: timedelta) -> None:
    def ask(_: float) -> health.Fault | None:
        return None if runtime.source.reaches_cluster() else health.Fault("no answer")

    if health.keep_trying(ask, patience.total_seconds(), runtime.cancelled):
        message = f"The API server answered before the change, and not within {duration.format(patience)} after it."
        raise KeelError(reason="ClusterUnreachable", message=message)
