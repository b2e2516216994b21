"""The models' checks in CEL, so that the API server refuses the same values with no webhook.

The API server refuses a CRD whose rules could cost too much, and reckons the cost from the limits here.
"""

from dataclasses import dataclass
from typing import Any

from pydantic import GetJsonSchemaHandler
from pydantic_core import CoreSchema

from keel.api.validation import names, units

MOST_SERVICES = 256
MOST_STEPS = 64
MOST_STEP_SERVICES = 16
MOST_REDIRECTS = 256
MOST_BUDGETS = 16
MOST_WINDOWS = 16
MOST_NODES = 1_000_000
MOST_LABELS = 256
MOST_REQUIREMENTS = 32
MOST_LABEL_VALUES = 1000
MOST_IN_A_SHORT_SELECTOR = 32
LONGEST_SERVICE = 2048  # Room for a template.
LONGEST_DURATION = 64


@dataclass(frozen=True)
class Rule:
    """Annotates a type with a CEL rule. `longest` tells the API server of a length that the rule implies."""

    rule: str
    message: str
    longest: int | None = None

    def to_json(self) -> dict[str, Any]:
        return {"rule": self.rule, "message": self.message}

    def __get_pydantic_json_schema__(self, core: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        node = handler(core)
        node["x-kubernetes-validations"] = [*node.get("x-kubernetes-validations", ()), self.to_json()]
        return node | ({"maxLength": self.longest} if self.longest else {})


def _is_label_key(subject: str) -> str:
    prefix = rf"{names.DNS_LABEL.pattern}(\.{names.DNS_LABEL.pattern})*"
    return (
        f"{subject}.matches(r'^({prefix}/)?{_LABEL_PART}$') "
        f"&& !{subject}.matches('^[^/]{{{names.LONGEST_SUBDOMAIN + 1}}}')"
    )


_LABEL_PART = rf"[^\W_]([-\w.]{{0,{names.LONGEST_PART - 2}}}[^\W_])?"
_UNIT_SUFFIX = rf"\.({'|'.join(units.TYPES)})"
_TEMPLATED = "self.contains('{{')"
_IS_DURATION = r"self.matches(r'^\+?((\d+\.?\d*|\.\d+)([nu\x{b5}\x{3bc}m]?s|m|h))+$')"

POSITIVE_DURATION = Rule(
    # The pattern comes first, since what duration() cannot read is reported as an error in the rule.
    f"self == '' || {_IS_DURATION} && duration(self) > duration('0s')",
    "must be a duration above zero. Write numbers with the units h, m or s, such as 10m or 1h30m; a day is 24h",
)
DURATION = Rule(
    f"self in ['', '0'] || {_IS_DURATION}",
    "must be a duration. Write numbers with the units h, m or s, such as 0s, 10m or 1h30m; a day is 24h",
)
BUDGET = Rule(
    f"type(self) == int ? self >= 1 && self <= {MOST_NODES} : self == '' || self.matches('^([1-9][0-9]?|100)%$')",
    "must be a number of nodes from 1 up, without quotes, or a percentage such as 10%",
)
TIME_OF_DAY = Rule(
    "self.matches('^([01]?[0-9]|2[0-3]):[0-5][0-9]$')", 'must be a time of day, from "00:00" to "23:59"', longest=5
)
TIME_ZONE = Rule(
    # An unknown name is an error in the rule, which the API server reports with this message.
    "!self.matches('^(Local$|localtime$|posix|right/)|:') && timestamp('2000-01-01T00:00:00Z').getHours(self) >= 0",
    "must be a time zone's IANA name, such as Europe/Berlin or UTC",
)
WINDOWS_LEAVE_TIME = Rule(
    "!has(self.windows) || self.windows.all(each, each.duration != '' && duration(each.duration) > "
    "duration(has(self.rebootTimeout) && self.rebootTimeout != '' ? self.rebootTimeout : '15m'))",
    "each window's duration must be longer than rebootTimeout, since no work begins in that last part of it",
)
ONE_PROBE = Rule("(has(self.command) && self.command != '') != has(self.httpGet)", "needs either a command or httpGet")
UNIT_CHARACTERS = Rule(
    rf"{_TEMPLATED} || self.matches(r'^[\w:.\\][\w:.\\@-]*$')",
    "must name one unit, such as containerd.service. Options, patterns, paths and spaces are not allowed",
)
UNIT_IS_WHOLE = Rule(
    rf"{_TEMPLATED} || !self.matches(r'^([^@]*@|([^@]*@)?{_UNIT_SUFFIX})$')",
    "lacks a name, or an instance after the @. Name one unit, such as containerd.service or getty@tty1.service",
)
UNIT_LENGTH = Rule(
    f"{_TEMPLATED} || size(self) <= "
    f"(self.matches(r'{_UNIT_SUFFIX}$') ? {units.LONGEST} : {units.LONGEST - len('.service')})",
    f"is too long for a unit. Use at most {units.LONGEST} characters, counting the suffix",
)
_HAS_STEPS = "has(self.steps) && size(self.steps) > 0"
TYPE_OR_STEPS = Rule(f"(has(self.type) && self.type != '') != ({_HAS_STEPS})", "needs either a type or steps")
NOTHING_BESIDE_STEPS = Rule(
    f"!({_HAS_STEPS} && (has(self.params) && size(self.params) > 0 || has(self.vars) && size(dyn(self.vars)) > 0))",
    "has params or vars beside steps. Move them into a step",
)
NO_ROLLBACK_WITH_REBOOT = Rule(
    "!(has(self.onFailureStrategy) && self.onFailureStrategy == 'rollback' "
    "&& has(self.disruption) && self.disruption in ['RebootIfNeeded', 'Reboot'])",
    "asks for a rollback with a disruption that may reboot, which would undo the change. "
    "Use onFailureStrategy: retry, or disruption: Drain",
)
STEP_NAME = Rule(
    f"self.matches('^{names.DNS_LABEL.pattern}$')",
    "must be lower-case letters, digits and dashes, with a letter or digit at each end",
    longest=names.LONGEST_PART,
)
STEP_NAMES_DIFFER = Rule(
    "self.all(one, self.exists_one(other, other.name == one.name))", "has two steps of one name. Rename one"
)
LABEL_KEY = Rule(
    _is_label_key("self"),
    f"must be a label key. Use {names.KEY_RULE}",
    longest=names.LONGEST_SUBDOMAIN + len("/") + names.LONGEST_PART,
)
LABEL_KEYS = Rule(f"self.all(key, {_is_label_key('key')})", f"each key must be a label key. Use {names.KEY_RULE}")
LABEL_VALUE = Rule(
    f"self.matches(r'^({_LABEL_PART})?$')", f"must be a label value. Use {names.PART_RULE}", longest=names.LONGEST_PART
)
VALUES_NEEDED = Rule(
    "!(self.operator in ['In', 'NotIn']) || has(self.values) && size(self.values) > 0",
    "the operators In and NotIn need values. List at least one",
)
VALUES_FORBIDDEN = Rule(
    "self.operator in ['In', 'NotIn'] || !has(self.values) || size(self.values) == 0",
    "the operators Exists and DoesNotExist take no values. Remove them, or use In or NotIn",
)
