"""The parts of a spec that limit the harm of a bad change."""

import re
from datetime import timedelta
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, Field, WithJsonSchema, model_validator

from keel.api.v1.selector import LabelSelector
from keel.api.validation import cel, duration, model, wording
from keel.api.validation.model import Model
from keel.api.validation.timespans import Duration, PositiveDuration
from keel.errors import InputError

_PERCENTAGE = re.compile(r"([1-9][0-9]?|100)%")


class HttpGet(Model):
    """A request that a healthy host answers with a status from 200 to 399."""

    url: str = Field(
        min_length=1, description="An http or https URL, rendered like a param. The request comes from the host."
    )


class HealthCheck(Model):
    """What must hold after a change and its restarts."""

    model_config = ConfigDict(json_schema_extra={"x-kubernetes-validations": [cel.ONE_PROBE.to_json()]})

    command: str | None = Field(
        default=None, description="A command for the host's /bin/sh, rendered like a param. Exit 0 means healthy."
    )
    http_get: HttpGet | None = Field(default=None, description="An HTTP request, in place of a command.")
    timeout: PositiveDuration = Field(default="60s", description="How long the check is retried. Defaults to 60s.")

    @model_validator(mode="after")
    def _has_one_probe(self) -> Self:
        model.require_one(self.command, self.http_get, "needs either a command or httpGet.", "InvalidHealthCheck")
        return self


def _check_budget(raw: Any) -> Any:
    is_count = type(raw) is int and 1 <= raw <= cel.MOST_NODES
    if is_count or (isinstance(raw, str) and _PERCENTAGE.fullmatch(raw)):
        return raw
    shown = wording.quote(raw) if isinstance(raw, str) else "this"
    message = f"{shown} is no budget. Write a number of nodes from 1 up, without quotes, or a percentage such as 10%."
    raise model.RefusalError(InputError(reason="InvalidBudget", message=message))


Budget = Annotated[
    int | str, BeforeValidator(_check_budget), WithJsonSchema({"x-kubernetes-int-or-string": True}), cel.BUDGET
]


class Rollout(Model):
    """How a change moves through the nodes."""

    max_unavailable: Budget = Field(
        default=1,
        description="How many nodes may be changing or soaking at once: a number, or a percentage of the matching "
        "nodes, rounded down but never to 0. Defaults to 1.",
    )
    max_failures: int = Field(
        default=0,
        ge=0,
        le=cel.MOST_NODES,
        strict=True,
        description="How many nodes may fail before no more are admitted. Defaults to 0.",
    )
    soak: Duration = Field(
        default="0s", description="How long a changed Node must stay Ready before its slot goes to the next."
    )
    canary: LabelSelector | None = Field(default=None, description="Selects the nodes that go before all others.")

    def budget(self, matched: int) -> int:
        """Return how many of so many nodes may be changing at once."""
        if isinstance(self.max_unavailable, int):
            return self.max_unavailable
        return max(1, matched * int(self.max_unavailable.removesuffix("%")) // 100)

    @property
    def soak_time(self) -> timedelta:
        return duration.parse_non_negative(self.soak)
