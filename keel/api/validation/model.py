"""What the models of Keel's resources have in common."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, model_validator
from pydantic.alias_generators import to_camel

from keel.api.validation import schema
from keel.errors import InputError

T = TypeVar("T")


class Model(BaseModel):
    """Part of a resource. An unknown field is an error, and an optional field that is null or empty is unset."""

    # A process builds only the validators that it uses. Threads may do so at once, since pydantic 2.14.
    model_config = ConfigDict(
        frozen=True, extra="forbid", alias_generator=to_camel, populate_by_name=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _drop_unset(cls, raw: Any) -> Any:
        if not isinstance(raw, dict):
            return raw
        optional = _optional_aliases(cls)
        return {key: value for key, value in raw.items() if not (key in optional and cls._is_unset(key, value))}

    @classmethod
    def _is_unset(cls, alias: str, value: object) -> bool:
        """Tell whether a value is null, or "" in a string field. The API server refuses "" for any other."""
        return value is None or (value == "" and schema.of(cls)["properties"][alias].get("type", "string") == "string")


@functools.cache
def _optional_aliases(model: type[BaseModel]) -> frozenset[str | None]:
    return frozenset(field.alias for field in model.model_fields.values() if not field.is_required())


class LenientModel(Model):
    """Part of a resource that the API server, or a later release, may add fields to."""

    model_config = ConfigDict(extra="ignore")


class RefusalError(ValueError):
    """Carries an InputError through pydantic, which collects only ValueErrors. Its field is relative."""

    def __init__(self, problem: InputError) -> None:
        super().__init__(problem.message)
        self.problem = problem


def require_one(first: object, second: object, message: str, reason: str = "InvalidReference") -> None:
    """In a validator: refuse a model that sets both fields, or neither."""
    if (first is None) == (second is None):
        raise RefusalError(InputError(reason=reason, message=message))


def checked_by(check: Callable[[T], object]) -> AfterValidator:
    """Return a validator that keeps the value as it was written, unless `check` raises an InputError."""

    def validate(value: T) -> T:
        try:
            check(value)
        except InputError as problem:
            raise RefusalError(problem) from None
        return value

    return AfterValidator(validate)
