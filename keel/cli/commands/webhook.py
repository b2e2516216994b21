import functools
from pathlib import Path

import click

from keel import logs
from keel.api.validation import names
from keel.cli import options
from keel.registry import catalog
from keel.webhook.certificate import Certificate
from keel.webhook.process import Webhook

_FILE = click.Path(path_type=Path)


@click.command("webhook", context_settings=options.LONG_RUNNING)
@click.option("--address", metavar="HOST:PORT", default=":9443", help="Serve POST /validate here, over HTTPS.")
@click.option(
    "--tls-cert-file", type=_FILE, metavar="FILE", required=True, help="The certificate, in PEM. Reloaded on a change."
)
@click.option("--tls-key-file", type=_FILE, metavar="FILE", required=True, help="The certificate's key, in PEM.")
@options.roles_path
@click.option(
    "--config-namespace",
    metavar="NAME",
    help="Validate under the KeelConfigs of this namespace. Without it, the webhook never calls the API server.",
)
@options.kubeconfig
@options.http_address
@options.log_format
def command(
    address: str,
    tls_cert_file: Path,
    tls_key_file: Path,
    roles_paths: tuple[Path, ...],
    config_namespace: str | None,
    kubeconfig: Path | None,
    http_address: str | None,
    log_format: logs.LogFormat,
) -> None:
    """Reject bad NodeConfigs as they are applied.

    An admission webhook with the checks of `keel validate`. Give it the same roles as the agents. Every flag is also
    an environment variable: --tls-cert-file is KEEL_TLS_CERT_FILE.
    """
    logs.configure(log_format)
    read_keelconfigs = None
    if config_namespace:
        from keel.kube import client  # It costs 40 MiB, which a webhook that reads nothing is spared.
        from keel.webhook import keelconfigs

        names.check_namespace(config_namespace)
        api = client.connect(kubeconfig, timeout=keelconfigs.TIMEOUT_SECONDS)
        read_keelconfigs = functools.partial(keelconfigs.read, api, config_namespace)
    webhook = Webhook(address, Certificate(tls_cert_file, tls_key_file), catalog.load(roles_paths), read_keelconfigs)
    if not webhook.run(http_address):
        raise SystemExit(1)
