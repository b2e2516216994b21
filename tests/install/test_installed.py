"""Keel as users install it: outside the checkout, with only the dependencies that it declares."""

import os
import shutil
import sys

import pytest

from tests.bed import commands, needs, tools
from tests.bed.janitor import Janitor
from tests.docs import pages

pytestmark = pytest.mark.slow

NOBODY = 65534
AS_ORDINARY_USER = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}


@pytest.fixture(scope="module")
def public():
    """A directory that every user can read, which pytest's own are not."""
    previous = os.umask(0o022)
    with Janitor() as janitor:
        directory = janitor.directory()
        directory.chmod(0o755)
        yield directory
    os.umask(previous)


@pytest.fixture(scope="module")
def repository(public):
    """The work tree as a commit, so that uncommitted changes are tested too."""
    git, copy = needs.tool("git"), public / "repository"
    listing = commands.run(git, "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=tools.REPOSITORY)
    for name in listing.stdout.split("\0"):
        if (tools.REPOSITORY / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(tools.REPOSITORY / name, copy / name, follow_symlinks=False)
    environment = {"PATH": os.environ["PATH"], "HOME": str(public)}
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], [*identity, "commit", "-m", "Snapshot"]):
        commands.run(git, *step, cwd=copy, env=environment)
    return copy


@pytest.fixture(scope="module")
def virtual_environment(public):
    supported = "import sys, venv; sys.exit(not (3, 11) <= sys.version_info < (3, 14))"
    for python in (os.path.realpath(sys.executable), "/usr/bin/python3"):
        try:
            usable = commands.run(python, "-c", supported, check=False, cwd="/", **AS_ORDINARY_USER).returncode == 0
        except OSError:
            usable = False
        if usable:
            commands.run(python, "-m", "venv", "--without-pip", public / "venv")
            return public / "venv"
    return needs.lacking("a Python from 3.11 to 3.13 that an ordinary user can run")


@pytest.fixture(scope="module")
def keel(request, public, repository, virtual_environment):
    if request.param == "wheel":
        commands.run(sys.executable, "-m", "build", "--no-isolation", "--outdir", public / "dist", repository)
        (wheel,) = (public / "dist").glob("*.whl")
        source = f"{wheel}[molecule]"
    else:
        source = f"git+{repository.as_uri()}"
    pip = [sys.executable, "-m", "pip", "--python", virtual_environment / "bin/python"]
    commands.run(*pip, "install", "--constraint", repository / "constraints.txt", source, timeout=1200)
    yield virtual_environment / "bin/keel"
    commands.run(*pip, "uninstall", "--yes", "keel-nodeconfig")  # The dependencies serve the next source.


@pytest.fixture(params=["root", "ordinary-user"])
def user(request):
    """The options that run a command as that user, in an empty home."""
    if request.param == "root":
        needs.root()
    identity = {} if request.param == "root" else AS_ORDINARY_USER
    with Janitor() as janitor:
        home = janitor.directory()
        os.chown(home, identity.get("user", -1), identity.get("group", -1))
        yield {"cwd": home, "env": {"PATH": "/usr/bin:/bin", "HOME": str(home)}, **identity}


@pytest.mark.parametrize("keel", ["wheel", "git-url"], indirect=True)
def test_an_installed_keel_writes_a_file(keel, user):
    manifest = (tools.REPOSITORY / "examples/quickstart/motd.yaml").read_text()
    commands.run("mkdir", "root", **user)

    commands.run(keel, "apply", "-f", "-", "--root", "root", stdin=manifest, **user)

    written = user["cwd"] / "root/etc/motd"
    assert written.read_text() == "Welcome to this node. Keel manages this file.\n"
    assert written.stat().st_uid == user.get("user", os.geteuid())


@pytest.mark.parametrize("keel", ["wheel"], indirect=True)
def test_a_new_type_passes_molecule_and_applies_as_its_page_says(keel, user):
    home = user["cwd"]
    user["env"]["PATH"] = f"{keel.parent}:/usr/bin:/bin"
    (script,) = pages.blocks("how-to/add-a-type.md", "Start from a working role", "sh")

    done = commands.run("sh", "-e", "-c", script, timeout=550, **user)

    assert "All assertions passed" in done.stdout + done.stderr
    assert done.stdout.endswith("# Keel manages this file on this node.\nWelcome to this node.\n")
    assert not list(home.glob(".ansible/tmp/molecule.*/root"))
    for path in (home / "roles").rglob("*"):
        assert path.is_dir() or not any(str(here) in path.read_text() for here in (home, keel.parents[1]))
