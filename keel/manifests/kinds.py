"""What to do with an object, going by its apiVersion and kind."""

import difflib
import re
from collections.abc import Mapping
from enum import Enum, auto
from typing import Any

from keel import errors
from keel.api.v1 import keelconfig, nodeconfig
from keel.api.validation import wording
from keel.errors import InputError

_KINDS = (nodeconfig.KIND, keelconfig.KIND)
_KIND_IN_TEXT = re.compile(r"\bkind\W{1,20}keelconfig", re.IGNORECASE)
_TYPO_SIMILARITY = 0.75


class Category(Enum):
    NODECONFIG = auto()
    KEELCONFIG = auto()
    LIST = auto()
    STAND_IN = auto()
    FOREIGN = auto()


def categorize(raw: Mapping[str, Any]) -> Category:
    """Return the category. A near miss of Keel's kinds is an InputError, since skipping it would pass for success."""
    kind = _required(raw, "kind")
    if kind.casefold() == "list":
        _expect("kind", kind, "List")
        return Category.LIST
    api_version = _required(raw, "apiVersion")
    if _is_meant_for_keel(api_version, kind):
        _expect("apiVersion", api_version, nodeconfig.API_VERSION)
        meant = keelconfig.KIND if is_meant_as_keelconfig(raw) else _nearest_kind(kind)
        _expect("kind", kind, f"{meant}List" if "items" in raw or kind == f"{meant}List" else meant)
        return {nodeconfig.KIND: Category.NODECONFIG, keelconfig.KIND: Category.KEELCONFIG}.get(kind, Category.LIST)
    if kind.endswith("List") and "items" in raw:
        return Category.LIST
    return Category.STAND_IN if api_version == "v1" and kind in ("ConfigMap", "Secret") else Category.FOREIGN


def is_meant_as_keelconfig(raw: Mapping[str, Any]) -> bool:
    """Tell whether a refused object looks like a KeelConfig, without which no NodeConfig may be applied."""
    kind = raw.get("kind")
    if kind in _KINDS:
        return bool(kind == keelconfig.KIND)
    if isinstance(kind, str) and _resembles(kind.casefold(), (meant := _nearest_kind(kind)).casefold()):
        return meant == keelconfig.KIND
    fields = {each.alias for each in keelconfig.KeelConfigSpec.model_fields.values()}
    return isinstance(spec := raw.get("spec"), dict) and not fields.isdisjoint(spec)


def mentions_keelconfig(text: str) -> bool:
    """Tell whether text that does not parse seems to hold a KeelConfig."""
    return bool(_KIND_IN_TEXT.search(text))


def implied_by(raw_list: Mapping[str, Any]) -> dict[str, str]:
    """Return the apiVersion and kind that the items of a typed list may leave out."""
    kind = raw_list["kind"].removesuffix("List")
    return {"apiVersion": raw_list["apiVersion"], "kind": kind} if kind else {}


def _is_meant_for_keel(api_version: str, kind: str) -> bool:
    group = api_version.partition("/")[0].casefold()
    if _resembles(group, nodeconfig.GROUP):
        return True
    # Other projects have a NodeConfig too, in groups of their own.
    could_be_ours = "." not in group or "keel" in group or "tlspu" in group
    return could_be_ours and any(_resembles(kind.casefold(), each.casefold()) for each in _KINDS)


def _nearest_kind(kind: str) -> str:
    return max(_KINDS, key=lambda each: difflib.SequenceMatcher(None, kind.casefold()[:100], each.casefold()).ratio())


def _resembles(text: str, known: str) -> bool:
    return text == known or bool(difflib.get_close_matches(text[:100], [known], cutoff=_TYPO_SIMILARITY))


def _required(raw: Mapping[str, Any], name: str) -> str:
    value = raw.get(name)
    if value and isinstance(value, str):
        return value
    if name not in raw and (
        mistake := next((key for key in list(raw)[:20] if _resembles(key.lower(), name.lower())), "")
    ):
        message = f'{wording.dotted((mistake,))} is not a known field. Did you mean "{name}"?'
        raise InputError(reason="UnknownField", message=message, field=(mistake,))
    state = "missing" if value in (None, "") else f"{wording.kind_of(value)}, not a string"
    meant = keelconfig.KIND if is_meant_as_keelconfig(raw) else nodeconfig.KIND
    usual = meant if name == "kind" else nodeconfig.API_VERSION
    message = f'{name} is {state}. For a {meant}, write "{name}: {usual}".'
    raise InputError(reason="MissingField", message=message, field=(name,))


def _expect(name: str, value: str, wanted: str) -> None:
    if value != wanted:
        advice = f'Did you mean "{wanted}"?' if errors.nearest(value, [wanted]) else f'Write "{wanted}".'
        message = f"{name} cannot be {wording.quote(value)}. {advice}"
        raise InputError(reason="UnknownKind", message=message, field=(name,))
