"""Splits a source into documents first, so that a broken one does not hide the rest."""

import itertools
import json
import re
from collections.abc import Iterator

from keel.manifests import from_yaml, hints, tree
from keel.manifests.source import PositionedError, SourceText
from keel.manifests.tree import Node
from keel.parsing.yaml_reader import Budget, YAMLError

# A YAML document starts with ---, unless a version directive stands on the line above.
_BEFORE_DOCUMENT = re.compile(r"\n(?=(%YAML .*\n)?---\s)")
_DIRECTIVE = re.compile(r"%YAML .*\n")
_BEFORE_JSON = re.compile(r"(?:---\s)?[ \t\n]*+(?=[{\[])")
_SURELY_JSON = re.compile(r'[\[\s]*+\{\s*+["/]')
_NOT_SPACE = re.compile(r"[^ \t\n]")
# Pairs show a repeated key, and bytes keep a number's spelling. int refuses NaN and Infinity, which are not JSON.
_JSON = json.JSONDecoder(object_pairs_hook=tuple, parse_float=str.encode, parse_int=str.encode, parse_constant=int)


def documents(origin: SourceText) -> list[tuple[Node | PositionedError, str]]:
    """Return each document that is not empty, or why it cannot be read, with the text that it came from.

    A source that is too large is one error.
    """
    budget, found = tree.new_budget(), list[tuple[Node | PositionedError, str]]()
    for start, end in _spans(origin.text):
        text = origin.text[start:end]
        for each in filter(None, _read_span(origin, start, end, budget)):
            found.append((each, text))
            if len(found) > tree.MAX_DOCUMENTS:
                too_many = budget.too_large(f"{tree.MAX_DOCUMENTS:,} documents")
                return [(hints.past_limit(each.offset, too_many), origin.text)]
            if isinstance(each, PositionedError) and each.reason == "InputTooLarge":
                return [(each, origin.text)]
    return [(each, text) for each, text in found if not isinstance(each, Node) or each.value is not None or each.fault]


def _spans(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    for end in itertools.chain((each.end() for each in _BEFORE_DOCUMENT.finditer(text)), [len(text)]):
        if not _DIRECTIVE.fullmatch(text, start, end):
            yield start, end
            start = end


def _read_span(origin: SourceText, start: int, end: int, budget: Budget) -> Iterator[Node | PositionedError | None]:
    lead = _BEFORE_JSON.match(origin.text, start, end)
    if not lead:
        yield from_yaml.read(origin, start, end, budget)
        return
    values = _read_json(origin.text[lead.end() : end], lead.end(), budget)
    first_two = list(itertools.islice(values, 2))
    # Like kubectl, try YAML next: this may be its flow style, or JSON with a comment after it.
    if isinstance(last := first_two[-1], PositionedError) and last.reason == "InvalidJSON":
        as_yaml = from_yaml.read(origin, start, end, budget)
        if isinstance(as_yaml, Node) or not _SURELY_JSON.match(origin.text, lead.end(), end):
            yield as_yaml
            return
    yield from first_two
    yield from values


def _read_json(text: str, start: int, budget: Budget) -> Iterator[Node | PositionedError]:
    """Yield the values in `text`, which is at `start` in its source, up to the first that cannot be read."""
    end = 0
    while found := _NOT_SPACE.search(text, end):
        offset, node = start + found.start(), None
        try:
            raw, end = _JSON.raw_decode(text, found.start())
            node = tree.from_json(raw, offset, budget)
        except ValueError as error:
            yield hints.json_error(start, offset, error)
        except RecursionError:
            yield hints.past_limit(offset, budget.too_deep())
        except YAMLError as error:
            yield hints.past_limit(offset, error)
        if node is None:
            return
        yield node
