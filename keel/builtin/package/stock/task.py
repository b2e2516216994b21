"""What the tasks of the stock package modules have in common."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from keel.builtin.package.model import PackageRequest, PackageResult

Fetch = Callable[[str], str]
"""Download a URL to a file on the host that lasts as long as the task, and return its path."""


@dataclass(frozen=True, kw_only=True)
class Task:
    """A task's arguments, under the stock modules' names. These work with every package manager."""

    name: tuple[str, ...] = ()
    state: str | None = None
    update_cache: bool | None = None
    cache_valid_time: int = 0
    purge: bool = False
    install_recommends: bool | None = None
    allow_downgrade: bool = False

    def request(self, *, check: bool) -> PackageRequest:
        """Return the request, as yet without its packages."""
        return PackageRequest(
            state=self.state if self.state in ("absent", "latest") else "present",
            refresh=bool(self.update_cache),
            cache_valid_time=self.cache_valid_time,
            purge=self.purge,
            install_recommends=self.install_recommends,
            allow_downgrade=self.allow_downgrade,
            check=check,
        )


@dataclass
class TaskResult(PackageResult):
    keys: dict[str, Any] = field(default_factory=dict)  # Those that only one of the stock modules returns.
    summary: str = ""  # The manager's own account of the transaction, with which the diff begins.


def is_glob(text: str) -> bool:
    return any(mark in text for mark in "*?[")
