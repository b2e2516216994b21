"""The added roles: notices edits, waits for them to settle, and logs the roles that do not load."""

import time
from datetime import timedelta
from pathlib import Path

import structlog

from keel.api.logrecords import RoleNotLoaded, RolesRead
from keel.errors import KeelError
from keel.host.changes import TreeWatcher
from keel.registry import collections
from keel.registry.catalog import Registry
from keel.schedule import Schedule

ROLES = "/roles"
"""The key that says that an added role may have changed."""
_QUIET_SECONDS = 1.0
_MOST_SETTLING_SECONDS = 10.0  # A writer that never pauses must not keep every config from running.
_ROLES_PATH = "--roles-path"

log = structlog.get_logger()


class Roles:
    """Only `watcher.run` is for another thread."""

    def __init__(self, registry: Registry, schedule: Schedule) -> None:
        self.registry = registry
        self.watcher = TreeWatcher(Path("/"), self._suspect)
        self._schedule = schedule
        self._last_event = self._scanned = float("-inf")
        self._settling_since: float | None = None
        self._logged: dict[str, str] | None = None

    def settling(self) -> timedelta:
        """Return how long to wait before a role is read, so that half of an edit is not taken for a version."""
        now = time.monotonic()
        if self._last_event < self._scanned or self._logged is None:
            return timedelta(0)
        self._settling_since = self._settling_since or now
        end = min(self._last_event + _QUIET_SECONDS, self._settling_since + _MOST_SETTLING_SECONDS)
        return timedelta(seconds=max(0, end - now))

    @property
    def is_stale(self) -> bool:
        return self._last_event >= self._scanned

    def rescan(self, registry: Registry) -> Registry:
        """Return the registry as the files are now. The watch comes first, so that no edit falls in between."""
        self._scanned, self._settling_since = time.monotonic(), None
        added = registry.roles_paths[:-1]
        self.watcher.follow(ROLES, [str(Path(each).absolute()) for each in (*added, *collections.configured())])
        problems: dict[str, KeelError] = {}
        try:
            registry = registry.rescanned()
        except KeelError as error:  # The roles that are known go on working.
            problems[_ROLES_PATH] = error
        self._log({**problems, **registry.problems()})
        self.registry = registry
        return registry

    def _log(self, problems: dict[str, KeelError]) -> None:
        messages = {name: each.message for name, each in problems.items()}
        if messages == self._logged:
            return
        self._logged = messages
        for name, each in problems.items():
            log.warning(
                RoleNotLoaded.event, **RoleNotLoaded(role=name, reason=each.reason, message=each.message).fields()
            )
        log.info(RolesRead.event, **RolesRead(not_loaded=len(problems)).fields())

    def _suspect(self, key: str) -> None:
        self._last_event = time.monotonic()
        self._schedule.add(key, timedelta(seconds=_QUIET_SECONDS))
