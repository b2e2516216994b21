"""Which bundles a node still needs, and the removal of the rest.

uses.json has a `version`, and in `configs` each config's `wanted` digest and its last `good` ones.
"""

import dataclasses
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import structlog

from keel.bundles.store import Store
from keel.errors import KeelError
from keel.state import directory as state_directory
from keel.state import store
from keel.state.originals import Originals

log = structlog.get_logger()


@dataclass(frozen=True)
class Use:
    """What one config needs, beside what its revert does."""

    wanted: str = ""
    """The digest in the present spec."""
    good: tuple[str, ...] = ()
    """The digests of the last runs that succeeded, the latest first."""


def _parse(fields: store.Fields) -> dict[str, Use]:
    return {key: Use(str(each["wanted"]), tuple(map(str, each["good"]))) for key, each in fields["configs"].items()}


_FORMAT = store.Format(1, _parse)


class Retention:
    """Collects what a pass learns, and `tidy` stores that. A digest is empty for a spec with no source."""

    def __init__(self, bundles: Store, state_dir: Path) -> None:
        self._bundles, self._state_dir = bundles, state_dir
        self._file = bundles.directory / "uses.json"
        self._wanted: dict[str, str] = {}
        self._succeeded: dict[str, tuple[str, bool]] = {}
        self._gone: set[str] = set()
        self._completed: dict[str, str] = {}

    def configs(self) -> list[str]:
        return list(_FORMAT.read_or(self._file, {}))

    def want(self, key: str, digest: str) -> None:
        self._wanted[key] = digest
        self._gone.discard(key)

    def want_completed(self, key: str, digest: str) -> None:
        """Keep the bundle of the revision that a new node runs while it waits in a rollout, until a run succeeds."""
        self._completed[key] = digest

    def succeeded(self, key: str, digest: str, *, rolls_out: bool) -> None:
        self._completed.pop(key, None)
        self._succeeded[key] = digest, rolls_out

    def forget(self, keys: Iterable[str]) -> None:
        self._gone.update(keys)
        self._completed = {key: digest for key, digest in self._completed.items() if key not in self._gone}

    def tidy(self, cancelled: Callable[[], bool]) -> None:
        """The caller does not hold the state directory's lock. A failure leaves the work for the next call."""
        try:
            stored = _FORMAT.read_or(self._file, {})
            if (uses := self._updated(stored)) != stored or self._bundles.names() - self._needed(uses):
                with state_directory.lock(self._state_dir, cancelled) as held:
                    if not held:
                        return
                    uses = self._updated(_FORMAT.read_or(self._file, {}))
                    _FORMAT.write(self._file, {"configs": {key: dataclasses.asdict(uses[key]) for key in sorted(uses)}})
                    self._bundles.remove_all(but=self._needed(uses))
            self._wanted, self._succeeded, self._gone = {}, {}, set()
        except KeelError as error:
            log.warning("unused bundles were not removed", message=error.message)

    def _updated(self, stored: dict[str, Use]) -> dict[str, Use]:
        uses = dict(stored)
        for key, digest in self._wanted.items():
            uses[key] = Use(digest, uses.get(key, Use()).good)
        for key, (digest, rolls_out) in self._succeeded.items():
            use = uses.get(key, Use())
            # A rollout may halt after this node, and be set back to the revision before.
            uses[key] = Use(use.wanted, tuple(dict.fromkeys((digest, *use.good)))[: 2 if rolls_out else 1])
        return {key: use for key, use in uses.items() if key not in self._gone and any((use.wanted, *use.good))}

    def _needed(self, uses: dict[str, Use]) -> set[str]:
        needed = {digest for use in uses.values() for digest in (use.wanted, *use.good)} | set(self._completed.values())
        originals = Originals(self._state_dir)
        for key in originals.configs() if self._bundles.names() - needed else ():
            needed |= originals.read(key).bundles
        return needed
