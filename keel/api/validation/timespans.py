"""Durations as fields of a resource."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from keel.api.validation import cel, duration, model


def _number_as_text(raw: object) -> object:
    """Pass a bare number on as text, to be refused for lacking a unit. Quoting it would fix nothing."""
    return str(raw) if isinstance(raw, int | float) else raw


_Text = Annotated[str, Field(max_length=cel.LONGEST_DURATION), BeforeValidator(_number_as_text)]
PositiveDuration = Annotated[_Text, model.checked_by(duration.parse_positive), cel.POSITIVE_DURATION]
Duration = Annotated[_Text, model.checked_by(duration.parse_non_negative), cel.DURATION]
