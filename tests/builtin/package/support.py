"""The package module's code, run inside a host without Ansible around it."""

import dataclasses
import json
import os
import sys
import types
from pathlib import Path

from keel.builtin.package import converge, model
from keel.host import enter, inside
from tests.bed import commands


def request(*packages, **options):
    """A package is written as "name" or "name version"."""
    return model.PackageRequest(tuple(model.Wanted(*each.split()) for each in packages), **options)


def command(where, *packages, **options):
    """`where` is a booted Host, or a directory."""
    root = where if isinstance(where, Path) else "/host"
    argv = [sys.executable, "-m", "tests.builtin.package.support", str(root), json.dumps([packages, options])]
    return argv if isinstance(where, Path) else where.pod(*argv)


def parse(output):
    return types.SimpleNamespace(**json.loads(output))


def ensure(where, *packages, **options):
    return parse(commands.run(*command(where, *packages, **options), cwd=Path(__file__).parents[3]).stdout)


def changes(where, *packages, **options):
    """Return what a run that must succeed has changed, as the lines of a diff."""
    outcome = ensure(where, *packages, **options)
    assert outcome.reason is None, outcome.message
    return outcome.diff


def refusal(where, *packages, **options):
    """Return "Reason: message" for a run that must fail and change nothing."""
    outcome = ensure(where, *packages, **options)
    assert outcome.reason, outcome
    assert outcome.diff == [], outcome
    assert "\n" not in outcome.message
    return f"{outcome.reason}: {outcome.message}"


def _main():
    packages, options = json.loads(sys.argv[2])
    environment = enter.host_environment()
    os.environ.clear()
    os.environ.update(environment)
    inside.move_into(Path(sys.argv[1]))
    outcome = converge.ensure(request(*packages, **options))
    diff = [*(f"-{line}" for line in outcome.before), *(f"+{line}" for line in outcome.after)]
    assert outcome.changed == bool(diff)
    error, outcome.error = outcome.error, None
    failure = {"reason": error and error.reason, "message": error and error.message}
    print(json.dumps(dataclasses.asdict(outcome) | failure | {"diff": diff}))


if __name__ == "__main__":
    _main()
