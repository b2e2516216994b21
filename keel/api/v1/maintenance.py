"""What a change may disrupt, and when and how many nodes the cluster lets it disrupt."""

import re
import zoneinfo
from datetime import timedelta
from typing import Annotated, Any, Final, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, WithJsonSchema, model_validator

from keel import errors
from keel.api.v1.selector import LabelKey, ShortSelector
from keel.api.validation import cel, duration, model, wording
from keel.api.validation.model import Model
from keel.api.validation.timespans import Duration, PositiveDuration
from keel.errors import InputError

Disruption = Literal["InPlace", "Drain", "RebootIfNeeded", "Reboot"]
LEVELS: Final[tuple[Disruption, ...]] = ("InPlace", "Drain", "RebootIfNeeded", "Reboot")
Day = Literal["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
DAYS: Final[tuple[Day, ...]] = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")

_PERCENTAGE = re.compile(r"([1-9]?[0-9]|100)%")
_TIME_OF_DAY = re.compile(r"([01]?[0-9]|2[0-3]):[0-5][0-9]")
# In a list, a CEL rule on a string of unknown length would cost too much.
_BUDGET = {
    "x-kubernetes-int-or-string": True,
    "pattern": f"^{_PERCENTAGE.pattern}$",
    "minimum": 0,
    "maximum": cel.MOST_NODES,
}


def is_at_least(level: str | None, least: Disruption) -> bool:
    return level in LEVELS[LEVELS.index(least) :]


def drains(level: str | None) -> bool:
    return is_at_least(level, "Drain")


def may_reboot(level: str | None) -> bool:
    return is_at_least(level, "RebootIfNeeded")


def _refusal(reason: str, message: str) -> model.RefusalError:
    return model.RefusalError(InputError(reason=reason, message=message))


def _check_budget(raw: Any) -> Any:
    if (type(raw) is int and 0 <= raw <= cel.MOST_NODES) or (isinstance(raw, str) and _PERCENTAGE.fullmatch(raw)):
        return raw
    shown = wording.quote(raw) if isinstance(raw, str) else "this"
    fix = "Write a number of nodes, without quotes, or a percentage such as 10%."
    raise _refusal("InvalidBudget", f"{shown} is no budget. {fix}")


def _check_time_of_day(raw: Any) -> Any:
    if isinstance(raw, str) and _TIME_OF_DAY.fullmatch(raw):
        return raw
    shown = wording.quote(raw) if isinstance(raw, str) else "this"
    raise _refusal("InvalidWindow", f'{shown} is no time of day. Write it in quotes, from "00:00" to "23:59".')


def _check_time_zone(name: str) -> None:
    try:
        if name == "localtime" or name.startswith(("posix", "right/")):  # These differ from one machine to the next.
            raise zoneinfo.ZoneInfoNotFoundError
        zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        known = sorted(zoneinfo.available_timezones())
        near = errors.nearest(name, known)
        fix = f'Did you mean "{near}"?' if near else "Use an IANA name, such as Europe/Berlin or UTC."
        raise InputError(reason="UnknownTimeZone", message=f"{wording.quote(name)} is no time zone. {fix}") from None


class MaintenanceBudget(Model):
    """How many of some nodes may be out of service at once."""

    max_unavailable: Annotated[
        int | str,
        BeforeValidator(_check_budget),
        WithJsonSchema(_BUDGET),
    ] = Field(
        description="A number, or a percentage of the selected nodes, rounded down but never to 0. Nodes that are "
        "NotReady, cordoned or being removed count too. 0 is a freeze."
    )
    node_selector: ShortSelector | None = Field(default=None, description="Selects its nodes. Defaults to all.")

    def limit(self, selected: int) -> int:
        if isinstance(self.max_unavailable, int):
            return self.max_unavailable
        percent = int(self.max_unavailable.removesuffix("%"))
        return max(1, selected * percent // 100) if percent else 0


class Window(Model):
    """A time of the week at which maintenance may begin."""

    days: list[Day] = Field(default=[], max_length=len(DAYS), description="The days of start. Defaults to all.")
    start: Annotated[str, BeforeValidator(_check_time_of_day), cel.TIME_OF_DAY] = Field(
        description='The time of day at which it opens, such as "22:00".'
    )
    duration: PositiveDuration = Field(description="How long it stays open, in elapsed time.")
    time_zone: Annotated[str, Field(min_length=1, max_length=64), model.checked_by(_check_time_zone), cel.TIME_ZONE] = (
        Field(description="An IANA name, such as Europe/Berlin or UTC.")
    )
    node_selector: ShortSelector | None = Field(default=None, description="Selects its nodes. Defaults to all.")

    @property
    def length(self) -> timedelta:
        return duration.parse_positive(self.duration)


class Drain(Model):
    """How a node is emptied. Pods are only ever evicted, never deleted."""

    timeout: PositiveDuration = Field(
        default="30m", description="After this long the node is uncordoned, and another goes. Defaults to 30m."
    )
    skip: bool = Field(default=False, strict=True, description="Leaves out the cordon and the evictions.")
    evict_unmanaged: bool = Field(
        default=False, strict=True, description="Also evicts pods that no controller would create again."
    )
    load_balancer_delay: Duration = Field(
        default="0s", description="How long the node is excluded from external load balancers before any eviction."
    )
    wait_for: ShortSelector | None = Field(
        default=None, description="Selects pods that must end by themselves. Nothing is evicted until they have."
    )
    ignore: ShortSelector | None = Field(default=None, description="Selects pods that stay on the node.")

    @property
    def time_limit(self) -> timedelta:
        return duration.parse_positive(self.timeout)

    @property
    def load_balancer_time(self) -> timedelta:
        return duration.parse_non_negative(self.load_balancer_delay)


class Maintenance(Model):
    """When, and how many at once, nodes are taken out of service for the NodeConfigs that set a disruption."""

    model_config = ConfigDict(json_schema_extra={"x-kubernetes-validations": [cel.WINDOWS_LEAVE_TIME.to_json()]})

    budgets: list[MaintenanceBudget] = Field(
        default=[],
        max_length=cel.MOST_BUDGETS,
        description="Each that selects a node must have room for it. Defaults to one node at a time.",
    )
    topology_key: LabelKey | None = Field(
        default=None, description="A Node label. The nodes that are in maintenance at once share its value."
    )
    windows: list[Window] = Field(
        default=[],
        max_length=cel.MOST_WINDOWS,
        description="When maintenance may begin. Defaults to always. A node that none selects never goes.",
    )
    soak: Duration = Field(default="1m", description="How long a node keeps its slot once it is back. Defaults to 1m.")
    reboot_timeout: PositiveDuration = Field(
        default="15m", description="How long a reboot may take, and a trial boot may last. Defaults to 15m."
    )
    drain: Drain = Field(default=Drain(), description=Drain.__doc__)

    @property
    def all_budgets(self) -> list[MaintenanceBudget]:
        return self.budgets or [MaintenanceBudget(max_unavailable=1)]

    @property
    def soak_time(self) -> timedelta:
        return duration.parse_non_negative(self.soak)

    @property
    def reboot_time(self) -> timedelta:
        return duration.parse_positive(self.reboot_timeout)

    @model_validator(mode="after")
    def _check_windows_leave_time(self) -> Self:
        for index, window in enumerate(self.windows):
            if window.length <= self.reboot_time:
                message = (
                    f"is {window.duration}, and no work begins in the last {self.reboot_timeout} (rebootTimeout) of a "
                    "window. Make it longer."
                )
                raise model.RefusalError(
                    InputError(reason="InvalidWindow", message=message, field=("windows", index, "duration"))
                )
        return self
