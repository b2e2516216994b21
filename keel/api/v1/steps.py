"""`spec.steps`, and the keys under which a node stores what it knows of each step."""

from typing import Annotated, Any

from pydantic import Field, field_validator

from keel.api.v1 import variables
from keel.api.validation import cel, model, names
from keel.api.validation.model import Model
from keel.api.validation.timespans import PositiveDuration

# With all of a config's rules for each of so many entries, the API server would find the CRD too costly.
_Service = Annotated[str, Field(max_length=cel.LONGEST_SERVICE), cel.UNIT_CHARACTERS]


def without_null_params(raw: Any) -> Any:
    """Drop null params as the API server does, so that a manifest means the same with and without a cluster."""
    return {key: value for key, value in raw.items() if value is not None} if isinstance(raw, dict) else raw


class Step(Model):
    """One run of a type's role."""

    name: Annotated[str, model.checked_by(names.check_step_name), cel.STEP_NAME] = Field(
        description="Names the step in the status. A step that is renamed counts as removed and added."
    )
    type: str = Field(min_length=1, description="The type that interprets params, such as file.")
    params: dict[str, str] = Field(default={}, description="As spec.params.")
    vars: dict[str, Any] = Field(default={}, description="As spec.vars.")
    when: str | None = Field(
        default=None, description="A template that renders true or false. Where it is false, the step is left out."
    )
    timeout: PositiveDuration | None = Field(
        default=None, description="The longest that this step's role may take. Defaults to spec.timeout."
    )
    services: list[_Service] = Field(
        default=[],
        max_length=cel.MOST_STEP_SERVICES,
        description="systemd units to restart straight after this step, if it changes something.",
    )

    _drop_null_params = field_validator("params", mode="before")(without_null_params)

    @field_validator("vars")
    @classmethod
    def _read_vars_as_stored(cls, given: dict[str, Any]) -> Any:
        return variables.as_stored(given)


def key_of(config_key: str, step: str) -> str:
    """Return namespace/name/step. The one step of a config with a type has no name, and the config's own key."""
    return f"{config_key}/{step}" if step else config_key


def config_of(key: str) -> str:
    return "/".join(key.split("/")[:2])


def name_in(key: str) -> str:
    return "".join(key.split("/")[2:])


def describe(key: str) -> str:
    return f"{config_of(key)} (step {name})" if (name := name_in(key)) else key
