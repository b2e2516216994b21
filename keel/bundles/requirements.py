"""Installing what a repository's requirements name, with ansible-galaxy."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from keel.errors import InputError

FILES = tuple(
    f"{folder}requirements.{suffix}" for folder in ("", "roles/", "collections/") for suffix in ("yml", "yaml")
)
_LOGIN = re.compile(r"(?<=://)[^/\s]*@")
_NO_CONTENT = re.compile(r"\s*(#.*|---|\.\.\.)?\s*")


def install(repository: Path, dependencies: Mapping[str, object], top: Path) -> Iterator[str]:
    """Fill roles/ and collections/ in the empty directory `top`, and yield ansible-galaxy's warnings."""
    files = {name: repository / name for name in FILES if _has_content(repository / name)}
    if dependencies:
        listed = [{"name": name, "version": version} for name, version in dependencies.items()]
        files["galaxy.yml"] = top / "dependencies.yml"
        files["galaxy.yml"].write_text(json.dumps({"collections": listed}))
    # It skips whatever it finds installed, so it must see neither the user's collections nor Python's.
    environment = os.environ | {
        "ANSIBLE_ROLES_PATH": str(top / "roles"),
        "ANSIBLE_COLLECTIONS_PATH": str(top / "collections"),
        "ANSIBLE_COLLECTIONS_SCAN_SYS_PATH": "false",
        "ANSIBLE_NOCOLOR": "true",
        "ANSIBLE_FORCE_COLOR": "false",
        "ANSIBLE_DEVEL_WARNING": "false",
        "PYTHONWARNINGS": "ignore",
    }
    for name, file in files.items():
        done = subprocess.run(
            [sys.executable, "-P", "-m", "ansible.cli.galaxy", "install", "--role-file", file],
            cwd=repository,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
        said = _LOGIN.sub("", " ".join(done.stderr.split()))
        if done.returncode:
            message = f"{repository / name}: ansible-galaxy cannot install it. Fix the requirement. It says: {said}"
            raise InputError(reason="InvalidRequirement", message=message)
        for warning in re.findall(r"^\[WARNING\]: *(.*)", done.stderr, re.MULTILINE):  # The rest is git's progress.
            yield f"{name}: ansible-galaxy says: {_LOGIN.sub('', warning)}"


def _has_content(file: Path) -> bool:
    """ansible-galaxy fails on a file that has only comments."""
    lines = file.read_text("utf-8-sig", "replace").splitlines() if file.is_file() else []
    return not all(map(_NO_CONTENT.fullmatch, lines))
