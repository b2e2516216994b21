"""What the modules that write one file share: reading exact arguments, and reporting."""

import base64
import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

from ansible.module_utils.basic import AnsibleModule

from keel.builtin.shared import files, root
from keel.builtin.shared.edits import editing, writes
from keel.errors import KeelError
from keel.host import atomic, footprint, paths
from keel.state import revert_notes

EDIT_ARGUMENTS: dict[str, dict[str, Any]] = {
    "path": {"type": "str", "required": True},
    "validate": {"type": "str", "no_log": True},
    "create": {"type": "bool", "default": False},
    "mode": {"type": "raw"},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "sensitive": {"type": "bool", "default": False},
}


class Converge(Protocol):
    def __call__(self, host: Path, /, *, check: bool, diff: bool) -> files.Outcome:
        """Bring the file to what is wanted, or raise KeelError."""


class Edit(Protocol):
    def want(self, place: str) -> None:
        """Say which parts of the file the config cares about."""

    def keep(self, place: str, old: bytes) -> None:
        """Note what is about to be replaced."""


def exact(module: AnsibleModule, name: str) -> bytes:
    """Return an argument that ExactAction sent. One that was left out is empty."""
    return base64.b64decode((module.params[name] or "").removeprefix("base64:"))


def exact_text(module: AnsibleModule, name: str) -> str:
    return exact(module, name).decode(errors="surrogateescape")


def default_mode(module: AnsibleModule) -> int:
    return 0o600 if module.params["sensitive"] else files.DEFAULT_MODE


def run_edit(module: AnsibleModule, transform: Callable[[bytes], bytes], edit: Edit) -> None:
    """Do all the rest for a module that takes EDIT_ARGUMENTS."""
    params = module.params

    def converge(host: Path, /, *, check: bool, diff: bool) -> files.Outcome:
        mode = files.parse_mode(params["mode"])
        with files.explained("read", params["path"]):
            file = paths.resolve(host, params["path"])
        place = f"/{file.relative_to(host)}"
        edit.want(place)
        revert_notes.current.want(f"created:{place}", *([] if mode is None else [f"mode:{place}"]))

        def noted(old: bytes) -> bytes:
            new = transform(old)
            if not check:
                _keep_file(host, file, mode)
                if new != old:
                    with revert_notes.current.together():
                        writes.keep(place, old, new)
                        edit.keep(place, old)
            return new

        return editing.edit(
            host,
            params["path"],
            noted,
            create=params["create"],
            removing=params["state"] == "absent",
            mode=mode,
            validate=exact_text(module, "validate"),
            default_mode=default_mode(module),
            check=check,
            diff=diff,
        )

    run(module, params["path"], converge)


def _keep_file(host: Path, file: Path, mode: int | None) -> None:
    place = f"/{file.relative_to(host)}"
    if not file.exists():
        made = [f"/{each.relative_to(host)}" for each in file.parents if not each.exists()]
        revert_notes.current.keep(f"created:{place}", made, path=place)
    elif mode not in (None, (found := file.stat().st_mode) & 0o777):
        revert_notes.current.keep(f"mode:{place}", found & 0o7777, left=mode, path=place)


def run(module: AnsibleModule, path: str, converge: Converge, *, reads: Sequence[str] = ()) -> None:
    """Enter the host, converge, vouch for `path` and for the files that the result depends on, and exit."""
    try:
        host = root.enter_if_possible()
        outcome = converge(host, check=module.check_mode, diff=module._diff)
    except KeelError as error:
        changed = isinstance(error.__cause__, atomic.NotDurableError)
        module.fail_json(msg=error.message, keel_reason=error.reason, changed=changed)
    for warning in outcome.warnings:
        module.warn(warning)
    verified = _verify(host, path, reads, converge) if outcome.changed and not module.check_mode else {}
    module.exit_json(changed=outcome.changed, diff={"prepared": outcome.diff}, keel_verified=verified)


def _verify(host: Path, path: str, reads: Sequence[str], converge: Converge) -> dict[str, str]:
    """Return the written file's digest. If another writer has been there already, return one that nothing matches."""
    digests = footprint.digests(host, [path, *reads])
    with contextlib.suppress(KeelError):
        if not converge(host, check=True, diff=False).changed and footprint.is_unchanged(host, digests):
            return digests
    return {path: "overwritten"}
