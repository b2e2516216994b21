from datetime import timedelta
from pathlib import Path

import click

from keel import logs
from keel.agent import memory, process
from keel.agent.parts import Options
from keel.api.v1.nodereport import StatusMode
from keel.cli import home, options
from keel.engine import warm
from keel.kube import client
from keel.reconcile.settings import Settings
from keel.registry import catalog
from keel.state import directory


@click.command("agent", context_settings=options.LONG_RUNNING)
@click.option(
    "--node-name", required=True, envvar=["KEEL_NODE_NAME", "NODE_NAME"], help="This node's name. Also NODE_NAME."
)
@click.option(
    "--host-root",
    type=click.Path(path_type=Path),
    metavar="DIR",
    default="/host",
    help="Where the host's / is mounted.",
)
@options.kubeconfig
@click.option("--namespace", multiple=True, help="Watch NodeConfigs only here. Repeats. Defaults to all namespaces.")
@options.time_span("--default-interval", "10m", help="For a NodeConfig that sets no interval.")
@options.time_span("--default-timeout", "10m", help="For one run of a role, and for one restart.")
@options.time_span("--facts-interval", "5m", help="How often the host's facts are read.")
@click.option(
    "--state-dir",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="For the journal and the lock. Defaults to var/lib/keel under the host root.",
)
@options.config_namespace
@options.status_mode
@options.allow_redirect_verify_drop
@options.always_run
@options.engine
@options.time_span("--engine-idle-timeout", "5m", help="How long Ansible stays loaded after a run.")
@options.roles_path
@options.http_address
@options.log_format
def command(
    node_name: str,
    host_root: Path,
    kubeconfig: Path | None,
    namespace: tuple[str, ...],
    default_interval: timedelta,
    default_timeout: timedelta,
    facts_interval: timedelta,
    state_dir: Path | None,
    config_namespace: str | None,
    status_mode: StatusMode,
    allow_redirect_verify_drop: bool,
    always_run: bool,
    engine: str,
    engine_idle_timeout: timedelta,
    roles_paths: tuple[Path, ...],
    http_address: str | None,
    log_format: logs.LogFormat,
) -> None:
    """Keep this node as the cluster's NodeConfigs say.

    Every flag is also an environment variable: --host-root is KEEL_HOST_ROOT.
    """
    memory.prepare()
    logs.configure(log_format)
    registry = catalog.load(roles_paths)
    root = host_root.resolve()
    api = client.connect(kubeconfig)
    process.check_host(root, in_cluster=api.in_cluster)
    settings = Settings(
        root,
        directory.directory(root, state_dir),
        default_timeout,
        default_interval,
        always_run=always_run,
        allow_redirect_verify_drop=allow_redirect_verify_drop,
    )
    namespaces = [name for listed in namespace for name in listed.split(",") if name]
    servers = warm.Servers(engine_idle_timeout) if engine == "warm" else None
    keelconfigs = home.keelconfigs(api, config_namespace)
    agent = process.Agent(
        Options(node_name, namespaces, facts_interval, http_address, keelconfigs, status_mode),
        settings,
        registry,
        api,
        servers,
    )
    if not agent.run():
        raise SystemExit(1)
