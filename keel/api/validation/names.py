"""Kubernetes' rules for object names, label keys and label values."""

import re

from keel.api.validation import wording
from keel.errors import InputError

DNS_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?")
_LABEL_PART = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?")
LONGEST_PART = 63
LONGEST_SUBDOMAIN = 253
_ENDS = "with a letter or digit at each end"
PART_RULE = f"up to {LONGEST_PART} letters, digits, dashes, underscores and dots, {_ENDS}"
KEY_RULE = f"an optional lower-case prefix such as example.com/, then {PART_RULE}"


def check_object_name(name: str) -> None:
    if not _is_subdomain(name):
        rule = f"up to {LONGEST_SUBDOMAIN} lower-case letters, digits, dashes and dots, {_ENDS}"
        raise _refusal("InvalidName", name, "an object name", rule)


def check_namespace(name: str) -> None:
    _check_dns_label(name, "a namespace name")


def check_step_name(name: str) -> None:
    _check_dns_label(name, "a step's name")


def check_label_key(key: str) -> None:
    prefix, slash, name = key.rpartition("/")
    if (slash and not _is_subdomain(prefix)) or not _is_part(name):
        raise _refusal("InvalidLabel", key, "a valid key", KEY_RULE)


def check_label_value(value: str) -> None:
    if value and not _is_part(value):
        raise _refusal("InvalidLabel", value, "a label value", PART_RULE)


def _check_dns_label(name: str, what: str) -> None:
    if len(name) > LONGEST_PART or not DNS_LABEL.fullmatch(name):
        rule = f"up to {LONGEST_PART} lower-case letters, digits and dashes, {_ENDS}"
        raise _refusal("InvalidName", name, what, rule)


def _is_subdomain(text: str) -> bool:
    return len(text) <= LONGEST_SUBDOMAIN and all(DNS_LABEL.fullmatch(each) for each in text.split("."))


def _is_part(text: str) -> bool:
    return len(text) <= LONGEST_PART and bool(_LABEL_PART.fullmatch(text))


def _refusal(reason: str, text: str, what: str, rule: str) -> InputError:
    return InputError(reason=reason, message=f"{wording.quote(text)} is not {what}. Use {rule}.")
