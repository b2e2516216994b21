"""semverCompare: whether a version meets a constraint, by the rules that Helm has."""

import re
from typing import NamedTuple

from keel.gotemplate import errors, runes
from keel.gotemplate.errors import ExecError
from keel.gotemplate.limits import Budget

_LONGEST = 512
_WORDS = r"[0-9A-Za-z-]++(?:\.[0-9A-Za-z-]++)*+"
_PART = r"[0-9]++|[xX*]"
_VERSION = re.compile(rf"v?({_PART})(?:\.({_PART}))?(?:\.({_PART}))?(?:-({_WORDS}))?(?:\+{_WORDS})?")
_RANGE = re.compile(r"(?<![^\s,])([^\s,]++)\s++-\s++([^\s,]++)")
_TERM = re.compile(r"(!=|>=|=>|<=|=<|~>|[=><~^]|)\s*+([^\s,]++)(?:\s*+,\s*+(?=\S)|\s*+)")


class _Version(NamedTuple):
    release: tuple[int, ...]
    is_final: bool
    prerelease: tuple[tuple[bool, int, str], ...]


class _Term(NamedTuple):
    operator: str
    bound: _Version
    given: int
    """How many of the three numbers are written, and not left open."""


def compare(budget: Budget, constraint: bytes, version: bytes) -> bool:
    budget.spend(20 + len(constraint))
    wanted, text = runes.decode(constraint), runes.decode(version)
    try:
        alternatives = [_terms(each) for each in wanted.split("||")]
    except ValueError:
        message = f'"{errors.excerpt(wanted)}" is not a constraint. Write one such as ">=1.30-0"'
        raise ExecError(message) from None
    try:
        found, _ = _parse(text, wildcards=False)
    except ValueError:
        message = f'"{errors.excerpt(text)}" is not a semantic version. Take its numbers with regexFind `[0-9.]*[0-9]`'
        raise ExecError(message) from None
    # A pre-release meets only an alternative that names one.
    return any(
        (found.is_final or not all(term.bound.is_final for term in terms))
        and all(_meets(found, term) for term in terms)
        for terms in alternatives
    )


def _terms(alternative: str) -> list[_Term]:
    if len(alternative) > _LONGEST:
        raise ValueError
    rest = _RANGE.sub(r">=\1 <=\2", alternative).strip()
    terms: list[_Term] = []
    while rest or not terms:
        if not (match := _TERM.match(rest)):
            raise ValueError
        terms.append(_Term(match[1], *_parse(match[2], wildcards=True)))
        rest = rest[match.end() :]
    return terms


def _parse(text: str, *, wildcards: bool) -> tuple[_Version, int]:
    if len(text) > _LONGEST or not (match := _VERSION.fullmatch(text)):
        raise ValueError
    parts = [each for each in match.groups()[:3] if each]
    given = next((index for index, each in enumerate(parts) if not each.isdigit()), len(parts))
    words = match[4].split(".") if match[4] else []
    if (given < len(parts) and not wildcards) or any(re.fullmatch("0[0-9]+", each) for each in words):
        raise ValueError
    release = (*map(int, parts[:given]), 0, 0, 0)[:3]
    prerelease = tuple((False, int(each), "") if each.isdigit() else (True, 0, each) for each in words)
    return _Version(release, not words, prerelease), given


def _meets(version: _Version, term: _Term) -> bool:
    operator, bound, given = term

    def shares(count: int) -> bool:
        return version.release[:count] == bound.release[:count]

    match operator:
        case ">=" | "=>":
            return version >= bound
        case "<":
            return version < bound
        case ">":
            return version.release[:given] > bound.release[:given] if given in (1, 2) else version > bound
        case "<=" | "=<":
            return version <= bound if given == 3 else version.release[: given or 2] <= bound.release[: given or 2]
        case "!=" if given in (1, 2):
            return not shares(given) or (given == 2 and version.prerelease != bound.prerelease)
        case "!=":
            return version != bound
        case "^":
            fixed = next((index + 1 for index in range(given) if bound.release[index]), given or 3)
            return version >= bound and shares(fixed)
        case "" | "=" if given == 3:
            return version == bound
    is_open = given in (0, 3) and bound.release == (0, 0, 0)
    return version >= bound and (is_open or shares(min(given, 2)))
