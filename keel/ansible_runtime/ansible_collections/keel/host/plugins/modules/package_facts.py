"""Ansible's package_facts, from the package databases' own commands."""

import importlib
from typing import Any

from ansible.module_utils.facts import packages

DOCUMENTATION = """
module: package_facts
short_description: List the installed packages, with no Python bindings
description: Keel's connection runs this in place of ansible.builtin.package_facts, whose options it takes.
"""

_DPKG_FORMAT = r"${db:Status-Status}\t${Package}\t${Version}\t${Architecture}\t${Section}\n"
_RPM_FORMAT = r"%{NAME}\t%{VERSION}\t%{RELEASE}\t%{EPOCH}\t%{ARCH}\n"


def _query(stock: Any, *command: str) -> list[list[str]]:
    _, output, _ = stock.module.run_command(list(command), check_rc=True)
    return [line.split("\t") for line in output.splitlines()]


def _managers(stock: Any) -> dict[str, Any]:
    class Dpkg(packages.CLIMgr):  # type: ignore[misc]
        CLI = "dpkg-query"

        def list_installed(self) -> list[list[str]]:
            rows = _query(stock, self._cli, "--show", f"--showformat={_DPKG_FORMAT}")
            return [fields for status, *fields in rows if status not in ("not-installed", "config-files")]

        def get_package_details(self, package: list[str]) -> dict[str, Any]:
            return dict(zip(("name", "version", "arch", "category"), package, strict=True), origin="", source="apt")

    class Rpm(packages.CLIMgr):  # type: ignore[misc]
        CLI = "rpm"

        def list_installed(self) -> list[list[str]]:
            return _query(stock, self._cli, "--query", "--all", f"--queryformat={_RPM_FORMAT}")

        def get_package_details(self, package: list[str]) -> dict[str, Any]:
            fields = (None if field == "(none)" else field for field in package)
            found = dict(zip(("name", "version", "release", "epoch", "arch"), fields, strict=True))
            return {**found, "epoch": found["epoch"] and int(found["epoch"]), "source": "rpm"}

    return {**stock.get_all_pkg_managers(), "apt": Dpkg, "rpm": Rpm}


def main() -> None:
    stock: Any = importlib.import_module("ansible.modules.package_facts")
    found = stock.get_all_pkg_managers()
    managers = {name: manager for name, manager in _managers(stock).items() if name in found}
    stock.get_all_pkg_managers = lambda: managers
    stock.main()


if __name__ == "__main__":
    main()
