"""The parts of a spec that name other objects."""

from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import Field, model_validator

from keel.api.validation import model, names
from keel.api.validation.model import Model
from keel.errors import InputError

ObjectName = Annotated[str, model.checked_by(names.check_object_name)]


@dataclass(frozen=True, order=True)
class Input:
    """A ConfigMap or Secret whose version is part of the revision."""

    kind: str
    name: str
    """A name in the NodeConfig's namespace or, for one that a KeelConfig brings in, namespace/name."""
    has_values: bool = False


def locate(input_name: str, config_namespace: str) -> tuple[str, str]:
    """Return an input's namespace and name."""
    namespace, _, name = input_name.rpartition("/")
    return namespace or config_namespace, name


class LocalReference(Model):
    """An object in the NodeConfig's namespace."""

    name: ObjectName = Field(description="The object's name.")


class KeyReference(LocalReference):
    """One key of an object in the NodeConfig's namespace."""

    key: str = Field(min_length=1, description="The key in the object's data.")


def _check_value_name(name: str) -> None:
    if not name or not all(each.isascii() and (each.isalnum() or each in "_-.") for each in name):
        message = "is not a value's name. Use letters, digits, _, - and . only."
        raise InputError(reason="InvalidName", message=message)


class ValueSource(Model):
    """A value for templates, from a Secret or a ConfigMap."""

    name: Annotated[str, model.checked_by(_check_value_name)] = Field(description="Templates see it as .Values.NAME.")
    secret_key_ref: KeyReference | None = Field(
        default=None, description="A Secret's key. It makes the whole NodeConfig sensitive."
    )
    config_map_key_ref: KeyReference | None = Field(default=None, description="A ConfigMap's key.")

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        model.require_one(self.secret_key_ref, self.config_map_key_ref, "needs either secretKeyRef or configMapKeyRef.")
        return self

    @property
    def kind(self) -> str:
        return "Secret" if self.secret_key_ref else "ConfigMap"

    @property
    def reference(self) -> KeyReference:
        found = self.secret_key_ref or self.config_map_key_ref
        assert found
        return found


class Dependency(Model):
    """What must have been applied on a node first."""

    name: ObjectName | None = Field(default=None, description="A NodeConfig's name.")
    namespace: Annotated[str, model.checked_by(names.check_namespace)] | None = Field(
        default=None, description="That NodeConfig's namespace. Defaults to this one's."
    )
    role: str | None = Field(default=None, description="A role that NodeConfigs in any namespace list in provides.")

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        model.require_one(self.name, self.role, "needs either a name or a role.")
        if self.role:
            model.require_one(self.role, self.namespace, "has a role, which has no namespace. Remove namespace.")
        return self
