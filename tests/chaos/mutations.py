"""Copies of Keel that lack one write to the journal. This is all that the chaos test knows of Keel's code."""

import shutil
import sys

from tests.bed import commands, tools

# Each has a file, a statement in it, and what takes its place.
MUTATIONS = {
    "before-run": (
        "keel/reconcile/record.py",
        "self._store(intent=Intent(footprint=before), restarts=self._restarts())",
        "pass",
    ),
    "before-restart": (
        "keel/reconcile/record.py",
        "self._store(intent=None, restarts=known.model_copy(update=begun))",
        "pass",
    ),
}


def copy_without(write, directory):
    for name in ("keel", "roles", "playbooks"):
        shutil.copytree(tools.REPOSITORY / name, directory / name, ignore=shutil.ignore_patterns("__pycache__"))
    path, statement, replacement = MUTATIONS[write]
    code = (directory / path).read_text()
    if code.count(statement) != 1:
        raise LookupError(f"{path} no longer has `{statement}` once. Name that write anew in {__file__}.")
    (directory / path).write_text(code.replace(statement, replacement))
    commands.run(sys.executable, "-m", "compileall", "-q", directory / "keel")
    return directory
