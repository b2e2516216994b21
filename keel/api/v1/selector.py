"""Kubernetes label selectors."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from keel.api.validation import cel, model, names
from keel.api.validation.model import Model, RefusalError
from keel.errors import InputError

LabelKey = Annotated[str, model.checked_by(names.check_label_key), cel.LABEL_KEY]
LabelValue = Annotated[str, model.checked_by(names.check_label_value), cel.LABEL_VALUE]


class Requirement(Model):
    """A condition on one label."""

    model_config = ConfigDict(
        json_schema_extra={"x-kubernetes-validations": [cel.VALUES_NEEDED.to_json(), cel.VALUES_FORBIDDEN.to_json()]}
    )

    key: LabelKey = Field(description="The label's key.")
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"] = Field(
        description="How the label is tested. NotIn also matches when the label is missing."
    )
    values: list[LabelValue] = Field(
        default=[],
        max_length=cel.MOST_LABEL_VALUES,
        description="Required for In and NotIn. Not allowed for Exists and DoesNotExist.",
    )

    @model_validator(mode="after")
    def _check_values_suit_the_operator(self) -> Self:
        if (self.operator in ("In", "NotIn")) == bool(self.values):
            return self
        fix = "takes no values. Remove them, or use In or NotIn" if self.values else "needs values. List at least one"
        raise RefusalError(
            InputError(reason="InvalidSelector", message=f"the operator {self.operator} {fix}.", field=("values",))
        )

    def matches(self, labels: Mapping[str, str]) -> bool:
        found = labels.get(self.key) in self.values if self.operator in ("In", "NotIn") else self.key in labels
        return found if self.operator in ("In", "Exists") else not found


class LabelSelector(Model):
    """Conditions on labels, all of which must hold. An empty selector matches everything."""

    match_labels: Annotated[dict[LabelKey, LabelValue], cel.LABEL_KEYS] = Field(
        default={}, max_length=cel.MOST_LABELS, description="Labels that must all be present, with these values."
    )
    match_expressions: list[Requirement] = Field(
        default=[], max_length=cel.MOST_REQUIREMENTS, description="Conditions on labels that must all hold."
    )

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(labels.get(key) == value for key, value in self.match_labels.items()) and all(
            each.matches(labels) for each in self.match_expressions
        )

    @staticmethod
    def can_all_match(selectors: Iterable["LabelSelector | None"]) -> bool:
        """Return whether one node could have labels that all of these match."""
        by_key: dict[str, list[Requirement]] = {}
        for selector in filter(None, selectors):
            exact = (
                Requirement(key=key, operator="In", values=[value]) for key, value in selector.match_labels.items()
            )
            for each in (*exact, *selector.match_expressions):
                by_key.setdefault(each.key, []).append(each)

        def can_meet(key: str, requirements: list[Requirement]) -> bool:
            values = ["?", *(value for each in requirements for value in each.values)]  # "?" is in no list.
            tried = [{}, *({key: value} for value in values)]
            return any(all(each.matches(labels) for each in requirements) for labels in tried)

        return all(can_meet(key, requirements) for key, requirements in by_key.items())


class _ShortRequirement(Requirement):
    """A condition on one label."""

    values: list[LabelValue] = Field(
        default=[], max_length=cel.MOST_IN_A_SHORT_SELECTOR, description=Requirement.model_fields["values"].description
    )


class ShortSelector(LabelSelector):
    """Conditions on labels, all of which must hold. An empty selector matches everything."""

    # In a list of selectors, the API server has the time to check only a few values of each.
    match_expressions: list[_ShortRequirement] = Field(  # type: ignore[assignment]
        default=[], max_length=cel.MOST_REQUIREMENTS // 2, description="Conditions on labels that must all hold."
    )
