from datetime import timedelta
from pathlib import Path

import click

from keel import logs
from keel.api.v1.nodereport import StatusMode
from keel.api.validation import names
from keel.cli import home, options
from keel.controller import process
from keel.controller.maintenance import reconciler
from keel.kube import client
from keel.kube.lease import Timing


@click.command("controller", context_settings=options.LONG_RUNNING)
@options.kubeconfig
@click.option("--lease-namespace", help="Where the Lease is. Defaults to the pod's own namespace, else keel-system.")
@options.time_span("--lease-duration", "15s", help="How long a standby waits for a silent leader.")
@options.time_span(
    "--lease-renew-deadline", "10s", help="How long a leader that cannot renew the Lease goes on writing."
)
@options.time_span("--lease-retry-period", "2s", help="How often the Lease is renewed, or tried for.")
@options.time_span(
    "--status-interval",
    "2s",
    help="The least time between writes to one NodeConfig, unless its revision or a condition changes.",
)
@options.time_span(
    "--maintenance-delay", "30s", help="How long after its newest request a node goes, so that configs share a visit."
)
@click.option(
    "--node-name",
    default="",
    envvar=["KEEL_NODE_NAME", "NODE_NAME"],
    help="The Node that this controller runs on, whose maintenance comes last. Also NODE_NAME.",
)
@options.status_mode
@options.config_namespace
@options.http_address
@options.log_format
def command(
    kubeconfig: Path | None,
    lease_namespace: str | None,
    lease_duration: timedelta,
    lease_renew_deadline: timedelta,
    lease_retry_period: timedelta,
    status_interval: timedelta,
    maintenance_delay: timedelta,
    node_name: str,
    status_mode: StatusMode,
    config_namespace: str | None,
    http_address: str | None,
    log_format: logs.LogFormat,
) -> None:
    """Keep each NodeConfig's summary and conditions true, and run rollouts, maintenance, reverts and the taint.

    Of several controllers, one leads. Every flag is also an environment variable: --lease-namespace is
    KEEL_LEASE_NAMESPACE.
    """
    logs.configure(log_format)
    timing = Timing(lease_duration, lease_renew_deadline, lease_retry_period)
    reader, writer = client.connect(kubeconfig), client.connect(kubeconfig, timeout=timing.request_timeout)
    namespace = lease_namespace or home.own_namespace(reader)
    names.check_namespace(namespace)
    location = home.keelconfigs(reader, config_namespace)
    visits = reconciler.Options(maintenance_delay, node_name)
    chosen = process.Options(namespace, timing, status_interval, http_address, location, status_mode, visits)
    if not process.Controller(chosen, reader, writer).run():
        raise SystemExit(1)
