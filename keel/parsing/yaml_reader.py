"""Composes YAML within limits, in one of a few dialects, and words what is wrong with it.

PyYAML's Python composer runs on libyaml's events, since libyaml's own composer recurses in C without a limit.
"""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from keel.errors import KeelError

# The tags that the dialect Kubectl gives to a scalar without quotes, and to an alias that names no complete anchor.
PLAIN, UNKNOWN_ALIAS = "plain scalar", "unknown alias"

_QUOTE_IT = "Put the value in single quotes."
_FIXES = {
    "mapping values are not allowed": 'Check the indentation, and quote a value that holds ": ".',
    "could not find expected ':'": "Write key: value, with a space after the colon, or indent the line if it is text.",
    "cannot start any token": _QUOTE_IT,
    "escape": "A backslash is special in double quotes: use single quotes.",
    "hexdecimal": "A backslash is special in double quotes: use single quotes.",
    "alphabetic or numeric": _QUOTE_IT,
    "expected comment or line break": "Start the text on the next line, or put the value in single quotes.",
    "unexpected end of stream": "Close the quote.",
    "expected ',' or": "Add the missing comma or closing bracket.",
    "<document start>": "Put a line of --- between documents, and indent each one's top-level keys alike.",
}
# The parser notices these far below the line that is wrong.
_REPORTED_AT_THEIR_START = ("unexpected end of stream", "could not find expected ':'")

_SafeLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
Text: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
"""The dialect in which every scalar is text."""


class Kubectl(_SafeLoader):  # type: ignore[misc]
    """The dialect of manifests."""

    def resolve(self, kind: type, value: str | None, implicit: Any) -> Any:
        is_plain = kind is yaml.ScalarNode and implicit[0] and value != "<<"
        return PLAIN if is_plain else super().resolve(kind, value, implicit)


class Kubeconfig(_SafeLoader):  # type: ignore[misc]
    """The dialect of kubeconfigs, in which y, 1e3, a date, 12:30 and = are text. Scripts write such names unquoted."""

    def resolve(self, kind: type, value: str | None, implicit: Any) -> Any:
        tag = super().resolve(kind, value, implicit)
        is_text = tag.endswith((":timestamp", ":value")) or (tag.endswith((":int", ":float")) and ":" in str(value))
        return self.DEFAULT_SCALAR_TAG if is_text else tag


class Ansible(_SafeLoader):  # type: ignore[misc]
    """The dialect of roles and params, as far as is needed to know each value's type."""

    def construct_integer(self, node: yaml.ScalarNode) -> Any:
        # A default such as 0644 is a mode. Were its type int, a user's "0600" would become six hundred.
        is_octal = len(node.value) > 1 and node.value.startswith("0") and node.value.isdigit()
        return node.value if is_octal else self.construct_yaml_int(node)

    def construct_untagged(self, node: yaml.Node) -> Any:
        if isinstance(node, yaml.SequenceNode):
            return self.construct_sequence(node, deep=True)
        return self.construct_mapping(node, deep=True) if isinstance(node, yaml.MappingNode) else node.value


Ansible.add_constructor("tag:yaml.org,2002:int", Ansible.construct_integer)
for _tag in ("!unsafe", "!vault", "!vault-encrypted", "tag:yaml.org,2002:timestamp", "tag:yaml.org,2002:value"):
    Ansible.add_constructor(_tag, Ansible.construct_untagged)


class YAMLError(KeelError):
    """The text cannot be read. The message is the rest of a sentence that starts with the text's name.

    `mark` is where the fault is, and `context` where the construct that holds it starts.
    """

    def __init__(self, message: str, mark: Any = None, context: Any = None, *, reason: str = "InvalidYAML") -> None:
        super().__init__(reason=reason, message=message)
        self.mark, self.context = mark, context
        self.line: int | None = mark.line + 1 if mark else None


@dataclass
class Budget:
    """The limits on one input, and what it has cost so far. An alias costs as much as a copy would."""

    max_depth: int = 200
    max_values: float = math.inf
    max_characters: float = math.inf
    max_aliased_values: float = math.inf  # This and the next are for each document.
    max_aliased_characters: float = math.inf
    allows_aliases_and_tags: bool = True
    if_too_large: str = "Split it up."
    values: int = 0
    characters: int = 0

    def spend(self, values: int, characters: int = 0, mark: Any = None) -> None:
        self.values += values
        self.characters += characters
        if self.values > self.max_values:
            raise self.too_large(f"{self.max_values:,} keys and values", mark)
        if self.characters > self.max_characters:
            raise self.too_large(f"{self.max_characters / 2**20:g} MiB with its aliases expanded", mark)

    def too_large(self, limit: str, mark: Any = None) -> YAMLError:
        return YAMLError(f"holds more than {limit}. {self.if_too_large}", mark, reason="InputTooLarge")

    def too_deep(self, mark: Any = None) -> YAMLError:
        message = f"is nested more than {self.max_depth} levels deep. Flatten it, or close its brackets."
        return YAMLError(message, mark, reason="NestedTooDeeply")


def compose(text: str | bytes, dialect: Any, budget: Budget | None = None) -> yaml.Node | None:
    """Return the tree of the only document, in which each scalar still has its text. Raises YAMLError."""
    with _composing(text, dialect, budget or Budget()) as composer:
        return composer.get_single_node()


def load(text: str | bytes, dialect: Any, *, first_of_many: bool = False) -> Any:
    """Return the value of the only document, or of the first. Raises YAMLError."""
    with _composing(text, dialect, Budget()) as composer:
        node = (composer.check_node() and composer.get_node()) if first_of_many else composer.get_single_node()
        return composer.loader.construct_document(node) if node else None


@contextlib.contextmanager
def _composing(text: str | bytes, dialect: Any, budget: Budget) -> Iterator["_Composer"]:
    try:
        yield _Composer(dialect(text), budget)
    except yaml.MarkedYAMLError as error:
        problem, mark, context = error.problem or "unexpected text", error.problem_mark, error.context_mark
        if "nesting depth" in problem:  # Some builds of libyaml have a limit, and look ahead to it.
            raise budget.too_deep(mark) from None
        if context and any(each in problem for each in _REPORTED_AT_THEIR_START):
            mark = context
        fix = next((fix for sign, fix in _FIXES.items() if sign in problem), "Check the indentation and the quotes.")
        raise YAMLError(f"is not valid YAML: {problem}. {fix}", mark, context) from None
    except (yaml.YAMLError, UnicodeError):  # The latter also comes from a tag with percent escapes.
        fault = "a character or a tag in it is not allowed. Save it as UTF-8, and quote text that starts with !"
        raise YAMLError(f"is not valid YAML: {fault}.") from None
    except (ValueError, KeyError, OverflowError):
        raise YAMLError("is not valid YAML: a value does not suit its type or tag. Quote it.") from None
    except RecursionError:
        raise budget.too_deep() from None


class _Composer(yaml.composer.Composer):
    """Builds the nodes from a loader's events, and charges each to the budget."""

    def __init__(self, loader: Any, budget: Budget) -> None:
        super().__init__()
        for name in ("check_event", "peek_event", "get_event", "resolve", "descend_resolver", "ascend_resolver"):
            setattr(self, name, getattr(loader, name))
        self.loader = loader
        self._budget = budget
        self._depth = self._aliased_values = self._aliased_characters = 0
        self._complete: dict[str, tuple[yaml.Node, int, int]] = {}  # By anchor: a node, its values and characters.

    def compose_node(self, parent: Any, index: Any) -> Any:
        event, budget = self.loader.peek_event(), self._budget
        is_alias, is_scalar = type(event) is yaml.AliasEvent, type(event) is yaml.ScalarEvent
        if not budget.allows_aliases_and_tags and (is_alias or event.tag):
            fix = "Write the value out, and quote text that starts with * or !."
            raise YAMLError(f"uses a YAML alias or tag. {fix}", event.start_mark)
        if is_alias:
            return self._alias(event, parent, index)
        if isinstance(self.loader, Kubectl):  # To kubectl, an anchor can be defined again, and `! 12` is text.
            self.anchors.pop(event.anchor, None)
            event.implicit = (False, True) if event.tag else event.implicit
        values, characters = budget.values, budget.characters
        budget.spend(1, len(event.value) if is_scalar else 0, event.start_mark)
        self._depth += 1
        if self._depth > budget.max_depth and not is_scalar:
            raise budget.too_deep(event.start_mark)
        node = super().compose_node(parent, index)
        self._depth -= 1
        if event.anchor:
            self._complete[event.anchor] = (node, budget.values - values, budget.characters - characters)
        return node

    def _alias(self, event: Any, parent: Any, index: Any) -> Any:
        budget = self._budget
        if isinstance(self.loader, Kubectl) and event.anchor not in self._complete:  # It spoils one item of a List.
            return yaml.ScalarNode(UNKNOWN_ALIAS, self.loader.get_event().anchor, event.start_mark, event.end_mark)
        if event.anchor not in self._complete:
            return super().compose_node(parent, index)
        node, values, characters = self._complete[self.loader.get_event().anchor]
        self._aliased_values += values
        self._aliased_characters += characters
        if self._aliased_values > budget.max_aliased_values or self._aliased_characters > budget.max_aliased_characters:
            message = (
                f"has aliases that expand to more than {budget.max_aliased_values:,} values or "
                f"{budget.max_aliased_characters / 2**20:g} MiB. Use fewer aliases, or split the document."
            )
            raise YAMLError(message, event.start_mark, reason="TooManyAliases")
        budget.spend(values, characters, event.start_mark)
        return node
