"""A scenario's `platforms` entry, and the run that it stands for."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Self

import pydantic

from keel import errors
from keel.cli import inputs
from keel.cli.bundle_files import Types
from keel.engine.request import EnsureRequest, Inventory
from keel.errors import InputError
from keel.registry import catalog
from keel.render import render

HOST = "node"  # Scenarios name it in their own playbooks, so it is inventory_hostname whatever the facts say.


class Platform(pydantic.BaseModel, frozen=True, extra="forbid"):
    """The platform in molecule.yml. Its paths start from the scenario's directory, and are absolute once parsed."""

    name: str
    nodeconfig: str
    roles_path: list[str] = []
    base: str | None = None
    facts_file: str | None = None

    @classmethod
    def parse(cls, entries: Sequence[Mapping[str, object]], scenario: Path) -> Self:
        if [entry.get("name") for entry in entries] != [HOST]:
            raise _invalid(scenario, f"Keel's driver takes one platform. List one, with name: {HOST}.")
        for key in entries[0].keys() - cls.model_fields:
            raise _invalid(scenario, f'the platform has no key "{key}". {errors.suggestion(key, cls.model_fields)}')
        try:
            written = cls.model_validate(entries[0])
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            raise _invalid(scenario, f"the platform's {first['loc'][0]} is wrong: {first['msg']}.") from error

        def located(path: str) -> str:
            return os.path.realpath(scenario / path)

        return cls(
            name=written.name,
            nodeconfig=located(written.nodeconfig),
            roles_path=[located(path) for path in written.roles_path],
            base=located(written.base) if written.base else None,
            facts_file=located(written.facts_file) if written.facts_file else None,
        )

    @property
    def roles_paths(self) -> list[Path]:
        return [Path(path) for path in self.roles_path]

    def check_base(self, root: Path) -> None:
        if self.base is None:
            return
        if not os.path.exists(self.base):
            fault = "does not exist"
        elif root.resolve().is_relative_to(self.base):
            fault = "would be copied into itself"
        else:
            return
        message = f"The base {self.base} {fault}. Name a directory or a tar archive that holds a host's files."
        raise InputError(reason="InvalidScenario", message=message)

    def request(self, root: Path) -> EnsureRequest:
        """Return what the agent would ask of the engine, on a node with this root."""
        registry = catalog.load(self.roles_paths)
        checked, *others = inputs.read_manifests([self.nodeconfig], Types(registry))
        if others or checked.config is None:
            message = f"{self.nodeconfig}: a scenario takes exactly one valid NodeConfig. Fix the file."
            raise InputError(reason="InvalidScenario", message=message)
        facts = inputs.read_facts(self.facts_file, root)
        try:
            rendered = render.render(checked.config, registry, facts)
        except InputError as error:
            raise error.reworded(checked.document.describe(error)) from error
        if len(rendered.steps) != 1:
            message = f"{self.nodeconfig}: a scenario tests one role. Give the NodeConfig a type, and no steps."
            raise InputError(reason="InvalidScenario", message=message)
        (step,) = rendered.steps
        return EnsureRequest(
            owner=checked.title,
            role=step.type.role,
            variables=step.role_variables,
            inventory=dataclasses.replace(Inventory.of(step), name=HOST),
            facts=facts.to_json(),
            gather_facts=step.type.gather_facts,
            timeout=timedelta.max,
        )


def _invalid(scenario: Path, fault: str) -> InputError:
    return InputError(reason="InvalidScenario", message=f"{scenario / 'molecule.yml'}: {fault}")
