"""Runs a scenario's NodeConfig in a throwaway root, with the agent's playbook, variables and plugins."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from molecule.config import Config
from molecule.driver.base import Driver
from molecule.exceptions import ScenarioFailureError
from pydantic import JsonValue

import keel
from keel import resources
from keel.engine import inventory, invocation
from keel.engine.request import Inventory
from keel.errors import KeelError
from keel.molecule.platform import HOST, Platform

_RUNS_THE_ROLE = ("check", "converge", "idempotence", "syntax")


class KeelDriver(Driver):
    title = "A throwaway root, entered by Keel's connection plugin"
    name = "molecule-keel"
    login_cmd_template = "chroot {root} /bin/sh"

    def __init__(self, config: Config) -> None:
        # The base class would look for a distribution named like the import package.
        self._config = config
        self._path = str(Path(__file__).parent)
        self.module = "keel"
        self.version = keel.__version__

    @property
    def default_ssh_connection_options(self) -> list[str]:
        return []

    @property
    def default_safe_files(self) -> list[str]:
        return []

    def login_options(self, instance_name: str) -> dict[str, str]:
        return {"instance": instance_name, "root": str(self._root)}

    def schema_file(self) -> str:
        return str(Path(self._path, "schema.json"))

    def get_playbook(self, step: str) -> str | None:
        return str(resources.PLAYBOOKS / "ensure.yml") if step == "converge" else super().get_playbook(step)

    def ansible_connection_options(self, instance_name: str) -> dict[str, str]:
        """Return the connection's variables, and set Ansible up for Keel: a driver has no other chance to."""
        with _as_scenario_failure():
            platform = self._platform()
        ansible = self._config.config_data["ansible"]
        ansible["env"] = {
            **ansible["env"],
            **invocation.plugin_environment(platform.roles_paths),
            # The plugins import Keel, so Ansible must be the one beside it.
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)]),
        }
        arguments = ansible["executor"]["args"]
        if (ours := f"--extra-vars=@{self._variables_file}") not in arguments["ansible_playbook"]:
            groups_and_vars = f"--inventory={inventory.path_in(self._variables_file.parent)}"
            arguments["ansible_playbook"] = [ours, groups_and_vars, *arguments["ansible_playbook"]]
        return {
            "ansible_connection": "keel.host.root",
            "keel_root": str(self._root),
            "keel_base": platform.base or "",
        }

    def sanity_checks(self) -> None:
        """Write a playbook's variables. Molecule calls this just before each one, so the root's facts are fresh."""
        with _as_scenario_failure():
            platform = self._platform()
            self._variables_file.write_text("{}")
            inventory.write(self._variables_file.parent, HOST, Inventory(), self._root)
            if self._config.action == "create":
                platform.check_base(self._root)
            elif self._config.action in _RUNS_THE_ROLE:
                settings: dict[str, JsonValue] = {"keel_root": str(self._root), "keel_has_pending_handlers": False}
                settings["keel_hosts"] = HOST
                invocation.arguments(self._variables_file.parent, platform.request(self._root), settings)

    def _platform(self) -> Platform:
        return Platform.parse(self._config.platforms.instances, Path(self._config.scenario.directory))

    @property
    def _root(self) -> Path:
        return Path(self._config.scenario.ephemeral_directory, "root")

    @property
    def _variables_file(self) -> Path:
        return Path(self._config.scenario.ephemeral_directory, "variables.json")


@contextlib.contextmanager
def _as_scenario_failure() -> Iterator[None]:
    try:
        yield
    except KeelError as error:
        raise ScenarioFailureError(error.message) from error
