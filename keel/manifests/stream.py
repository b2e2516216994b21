"""Splits a source into documents first, so that a broken one does not hide the rest."""

import bisect
import itertools
import re
from collections.abc import Iterator

from keel.manifests import from_yaml, json_reader, tree
from keel.manifests.json_reader import JSONSyntaxError
from keel.manifests.source import PlacedError, Source
from keel.manifests.tree import Budget, Node, SourceTooLargeError

# A YAML document starts with ---, unless a version directive stands on the line above.
_BEFORE_DOCUMENT = re.compile(r"\n(?=(%YAML .*\n)?---\s)")
_DIRECTIVE = re.compile(r"%YAML .*\n")
_BEFORE_JSON = re.compile(r"(?:---\s)?[ \t\n]*+(?=[{\[])")
_SURELY_JSON = re.compile(r'[\[\s]*+\{\s*+["/]')


def documents(origin: Source) -> list[Node | PlacedError]:
    """Return each document that is not empty, or why it cannot be read. A source that is too large is one error."""
    budget = Budget()
    lazily = (each for start, end in _spans(origin.text) for each in _read_span(origin, start, end, budget))
    try:
        found = list(itertools.islice(filter(None, lazily), tree.MAX_DOCUMENTS + 1))
    except SourceTooLargeError as error:
        return [error]
    if len(found) > tree.MAX_DOCUMENTS:
        return [SourceTooLargeError(found[-1].offset, f"{tree.MAX_DOCUMENTS:,} documents")]
    return [each for each in found if isinstance(each, PlacedError) or each.value is not None or each.fault]


def unread_text(origin: Source, found: list[Node | PlacedError]) -> dict[int, str]:
    """Return the text that each error kept from being read, by the error's offset."""
    faults = [each for each in found if isinstance(each, PlacedError)]
    if not faults or isinstance(faults[0], SourceTooLargeError):
        return {each.offset: origin.text for each in faults}
    spans = list(itertools.islice(_spans(origin.text), 2 * tree.MAX_DOCUMENTS))
    texts = [origin.text[start:end] for start, end in spans]
    starts = [start for start, _ in spans]
    return {each.offset: texts[bisect.bisect_right(starts, each.offset) - 1] for each in faults}


def _spans(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    for end in itertools.chain((each.end() for each in _BEFORE_DOCUMENT.finditer(text)), [len(text)]):
        if not _DIRECTIVE.fullmatch(text, start, end):
            yield start, end
            start = end


def _read_span(origin: Source, start: int, end: int, budget: Budget) -> Iterator[Node | PlacedError | None]:
    lead = _BEFORE_JSON.match(origin.text, start, end)
    if not lead:
        yield _read_yaml(origin, start, end, budget)
        return
    values = _read_json(origin, lead.end(), end, budget)
    first_two = list(itertools.islice(values, 2))
    # Like kubectl, try YAML next: this may be its flow style, or JSON with a comment after it.
    if any(isinstance(each, JSONSyntaxError) for each in first_two):
        as_yaml = _read_yaml(origin, start, end, budget)
        if isinstance(as_yaml, Node) or not _SURELY_JSON.match(origin.text, lead.end(), end):
            yield as_yaml
            return
    yield from first_two
    yield from values


def _read_yaml(origin: Source, start: int, end: int, budget: Budget) -> Node | PlacedError | None:
    try:
        return from_yaml.read(origin, start, end, budget)
    except SourceTooLargeError:
        raise
    except PlacedError as error:
        return error


def _read_json(origin: Source, start: int, end: int, budget: Budget) -> Iterator[Node | PlacedError]:
    while 0 <= start < end:
        try:
            node, start = json_reader.read(origin, start, end, budget)
        except SourceTooLargeError:
            raise
        except PlacedError as error:
            yield error
            # The next object that starts a line is taken for the next document.
            line_break = origin.text.find("\n{", max(start, error.offset - 1), end)
            start = line_break + 1 if line_break >= 0 else end
        else:
            yield node
