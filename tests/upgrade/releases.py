"""Earlier releases, taken from git history."""

import shutil
import sys

from tests.bed import commands, tools

OLDEST, LAST = "cd4af237", "e2526aa"
ALL = (OLDEST, LAST)
# These releases need a function that conda-forge's Python lacks.
MEMFD_CREATE = """
import ctypes, os
if not hasattr(os, "memfd_create"):
    os.memfd_create = lambda name: ctypes.CDLL(None).memfd_create(name.encode(), 1)
"""


def is_in_history(release, repository=tools.REPOSITORY):
    """A shallow clone and a source archive lack it."""
    if not shutil.which("git"):
        return False
    return _git(repository, "cat-file", "-e", f"{release}^{{commit}}", check=False).returncode == 0


def install(release, directory):
    """Unpack the release, to run on this Python and its libraries."""
    directory.mkdir()
    archive = directory / "release.tar"
    _git(tools.REPOSITORY, "archive", f"--output={archive}", release, "keel", "roles", "playbooks", "deploy")
    commands.run("tar", "--extract", f"--file={archive}", f"--directory={directory}")
    with (directory / "keel/__init__.py").open("a") as package:
        package.write(MEMFD_CREATE)
    commands.run(sys.executable, "-m", "compileall", "-q", directory / "keel")
    return directory


def _git(repository, *arguments, check=True):
    # With --git-dir, git looks in no parent directory, and does not mind who owns the checkout.
    return commands.run("git", f"--git-dir={repository / '.git'}", *arguments, check=check)
