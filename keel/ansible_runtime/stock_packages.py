"""Hand the tasks of Ansible's package modules to keel.host.stock_package, which knows the host's package manager."""

from collections.abc import Callable, Mapping
from typing import Any

MODULES = ("package", "apt", "dnf", "dnf5", "apt_repository")  # Ansible redirects yum to dnf.


def run(
    module: str, arguments: Mapping[str, Any], execute: Callable[[str, dict[str, Any]], dict[str, Any]]
) -> dict[str, Any]:
    """Run a task of one of MODULES, through `execute`."""
    return execute("keel.host.stock_package", {"module": module, "arguments": dict(arguments)})
