"""Checking a new type's name, and writing its role whole or not at all."""

import contextlib
import os
import re
import tempfile
from pathlib import Path

from keel.api.validation import wording
from keel.errors import InputError, KeelError
from keel.registry import catalog, names

_SAMPLE = Path(__file__).with_name("sample_type")
_SAMPLE_NAME = re.compile("sample([_-])type")
# It must suit ansible-lint as a role's name, Ansible as a variable's prefix, and Kubernetes once _ is -.
_NAME = re.compile(r"[a-z](_?[a-z0-9])*")
_MAX_NAME_LENGTH = 40


def write(name: str, parent: Path) -> Path:
    """Write the role `parent/name`, and return its directory."""
    _check_name(name)
    role = parent / name
    if os.path.lexists(role):
        raise InputError(reason="TypeExists", message=f"{role} already exists. Choose another name, or remove it.")

    new_parents = [each for each in (parent, *parent.parents) if not os.path.lexists(each)]
    try:
        parent.mkdir(parents=True, exist_ok=True)
        # A hidden directory is no type, so even a kill leaves nothing that Keel would load.
        with tempfile.TemporaryDirectory(prefix=".keel-", dir=parent) as staging:
            _copy_sample(name, Path(staging, name))
            Path(staging, name).rename(role)
    except OSError as error:
        for directory in new_parents:
            with contextlib.suppress(OSError):
                directory.rmdir()
        message = f"{role}: cannot write the role: {error.strerror}. Give --directory a directory that you can write."
        raise KeelError(reason="WriteFailed", message=message) from error
    return role


def _check_name(name: str) -> None:
    if len(name) > _MAX_NAME_LENGTH or not _NAME.fullmatch(name):
        fault = (
            f"cannot name a type. Use up to {_MAX_NAME_LENGTH} lower-case letters and digits, "
            "with a letter first and _ between words, as in log_rotation."
        )
    elif objection := names.objection(f"{name}_message"):
        fault = f"cannot name a type: its param {name}_message {objection}. Choose another name."
    elif name in catalog.load().types:
        fault = "is a built-in type. Choose another name."
    else:
        return
    raise InputError(reason="InvalidTypeName", message=f"{wording.quote(name)} {fault}")


def _copy_sample(name: str, role: Path) -> None:
    def renamed(text: str) -> str:
        return _SAMPLE_NAME.sub(lambda match: name.replace("_", match[1]), text)

    for source in _SAMPLE.rglob("*"):
        if source.is_file():
            target = role / renamed(str(source.relative_to(_SAMPLE)))
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(renamed(source.read_text()))
