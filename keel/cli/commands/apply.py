import contextlib
from pathlib import Path
from typing import Any

import click

from keel import resources
from keel.cli import importing, options
from keel.engine import warm
from keel.errors import KeelError
from keel.state import directory as state_directory


@click.command("apply")
@options.sources
@click.option(
    "--root",
    type=options.DIRECTORY,
    metavar="DIR",
    required=True,
    help="The host's root: an empty directory for a trial, or / for this machine.",
)
@options.facts_file
@click.option("--check", is_flag=True, help="Change and restart nothing. Exit with 3 if something would change.")
@click.option("--diff", is_flag=True, help="Show each change as a unified diff.")
@click.option(
    "--no-restart",
    is_flag=True,
    help="Leave spec.services alone after a change. A health check then waits for the restart, "
    "and a config with services and a rollback is refused.",
)
@click.option(
    "--reboot",
    is_flag=True,
    help="Reboot the host at the end, if a config allows that and needs it, and none has failed. "
    "After a trial boot, apply again to commit it.",
)
@options.time_span("--reboot-timeout", "15m", help="How long a reboot may wait, and a trial boot may last.")
@click.option(
    "--state-dir",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="For the journal and the lock. Defaults to var/lib/keel under the root.",
)
@options.allow_redirect_verify_drop
@options.always_run
@options.engine
@options.roles_path
@options.bundles
@options.config_namespace
@options.time_span("--default-timeout", "10m", help="The longest that a run may take.")
@options.output_format
def command(
    root: Path, state_dir: Path | None, always_run: bool, engine: str, roles_paths: tuple[Path, ...], **others: Any
) -> None:
    """Apply NodeConfigs once to a host, with no cluster.

    This is the agent's own code, with files in place of the API server. A config whose nodeSelector does not match
    the labels in the facts is skipped. A bad document does not keep the others from being applied,
    unless it is a KeelConfig: those among the files stand in for the cluster's.
    It heeds no maintenance window or budget, and never drains.
    """
    with contextlib.ExitStack() as stack:
        servers = stack.enter_context(contextlib.closing(warm.Servers())) if engine == "warm" else None
        if servers and (always_run or _is_new(root, state_dir)):  # Ansible then loads beside the rest of Keel.
            servers.start(resources.roles_paths(roles_paths))
        with importing.without_collection():
            from keel.cli import applying
        applying.run(
            root=root, state_dir=state_dir, always_run=always_run, servers=servers, roles_paths=roles_paths, **others
        )


def _is_new(root: Path, state_dir: Path | None) -> bool:
    with contextlib.suppress(KeelError):  # The run reports it.
        return state_directory.is_new(state_directory.directory(root.resolve(), state_dir))
    return False
