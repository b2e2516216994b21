import os
import re
import shlex
import sys
import tempfile
from pathlib import Path

import click

from keel.api.access import Access
from keel.api.v1 import source
from keel.bundles import archive, build, logins
from keel.bundles.manifest import BundleFile
from keel.cli import options, output
from keel.cli.bundle_files import Types
from keel.errors import InputError, KeelError
from keel.registry import catalog


@click.group("bundle")
def command() -> None:
    """Pack an Ansible repository for spec.source, and publish it."""


@command.command("build")
@click.argument("directory", metavar="DIR", type=options.DIRECTORY)
@click.option(
    "--file", "path", type=click.Path(dir_okay=False, path_type=Path), metavar="FILE", required=True, help="The bundle."
)
def build_command(directory: Path, path: Path) -> None:
    """Write the bundle of the repository in DIR, and print its SHA-256.

    It holds the roles, collections, variables and plugins, and all that requirements.yml names. The same repository
    and requirements give the same bytes. A role that does not load is a warning.
    """
    try:
        with tempfile.TemporaryDirectory(prefix="keel-build-") as scratch:
            members = build.members(directory, Path(scratch), path, output.warning)
            with tempfile.TemporaryDirectory(dir=path.parent, prefix=".keel-") as beside:
                with open(written := Path(beside, "bundle"), "wb") as file:
                    archive.write(members, file)
                bundle = BundleFile.read(written)
                _check(bundle)
                os.replace(written, path)
    except OSError as error:
        where = path if ".keel-" in str(error.filename) else error.filename or path
        raise KeelError(
            reason="BuildFailed", message=f"{where}: {error.strerror}. Fix that, and build again."
        ) from None
    output.result(bundle.sha256)
    _say_how_to_publish(shlex.quote(str(path)), bundle)


@command.command("push")
@click.argument("path", metavar="FILE", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("target", metavar="oci://REPOSITORY:TAG")
@click.option(
    "--ca-file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE",
    help="The registry's CA, if this machine does not trust it.",
)
def push_command(path: Path, target: str, ca_file: Path | None) -> None:
    """Push a bundle to a registry, and print the source to paste.

    It uses the login that `docker login` has stored. One file always gets the same digest.
    """
    from keel.bundles import oci  # It is slow to load.

    if not (parts := re.fullmatch(f"oci://(?P<repository>{source.REPOSITORY}):(?P<tag>{source.TAG})", target)):
        message = f"{target} must name a registry, a lower-case repository and a tag, as in oci://example.com/roles:v1."
        raise InputError(reason="InvalidSource", message=message)
    bundle, repository = BundleFile.read(path), parts["repository"]
    Types(catalog.load()).in_file(bundle)
    username, password = logins.stored(repository) or ("", "")
    try:
        ca = ca_file.read_text(errors="ignore") if ca_file else ""
        oci.push(bundle, repository, parts["tag"], Access(username, password, ca=ca))
    except KeelError as error:
        output.error(error.message)
        output.exit_with(bad_input=False, failed=True)
    reference = f"{repository}@sha256:{bundle.manifest_digest}"
    output.result(f'source:\n  oci: "{reference}"' if reference.startswith("[") else f"source:\n  oci: {reference}")


def _check(bundle: BundleFile) -> None:
    """Unpack it as a node would, and warn of its roles that do not load."""
    types = Types(catalog.load())
    elsewhere = {each.message for each in types.registry.problems().values()}
    found = (each.message for each in types.in_file(bundle).problems().values())
    output.problems((), [message for message in found if message not in elsewhere])


def _say_how_to_publish(file: str, bundle: BundleFile) -> None:
    name, pinned = f"bundle-{bundle.sha256[:12]}", f'sha256: "{bundle.sha256}"'
    output.note("Publish it in one of these ways.")
    output.command(f"keel bundle push {file} oci://REPOSITORY:TAG", sys.stderr)
    output.detail(f"Put it on a web server, and use\n  source:\n    url: URL\n    {pinned}")
    if bundle.size <= source.MOST_IN_A_CONFIG_MAP:
        output.command(f"kubectl create configmap {name} --from-file={source.CONFIG_MAP_KEY}={file}", sys.stderr)
        output.detail(f"  source:\n    configMapRef: {{name: {name}}}\n    {pinned}")
