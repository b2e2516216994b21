"""The functions that Keel adds to Go's own."""

import base64
from collections.abc import Callable, Sequence

from keel.api.v1.defaults import ImageRedirect
from keel.gotemplate import escapes, limits, runes
from keel.gotemplate.limits import Budget
from keel.gotemplate.values import STRING, STRINGS, Function, Slice, Struct, Value
from keel.render import helm


def _recase(convert: Callable[[bytes], bytes]) -> Function:
    def run(budget: Budget, text: bytes) -> bytes:
        if not text.isascii():
            budget.translate(text)
        return convert(text)

    return Function(run, (STRING,))


def _trim(budget: Budget, text: bytes) -> bytes:
    budget.scan(len(text))
    return runes.trim_space(text)


def _quote(budget: Budget, text: bytes) -> bytes:
    budget.translate(text)
    return escapes.quote(text)


def _contains(budget: Budget, text: bytes, part: bytes) -> bool:
    budget.scan(len(text))
    return part in text


def _replace(budget: Budget, text: bytes, old: bytes, new: bytes) -> bytes:
    budget.scan(len(text))
    if old:
        limits.check_size(len(text) + text.count(old) * (len(new) - len(old)))
        return text.replace(old, new)
    # The empty string is found around every character, and not between the bytes of one.
    characters = runes.decode(text)
    limits.check_size(len(text) + (len(characters) + 1) * len(new))
    return runes.encode(characters.replace("", runes.decode(new)))


def _join(budget: Budget, items: Slice, separator: bytes) -> bytes:
    budget.scan(len(items))
    parts = [item for item in items.items if isinstance(item, bytes)]
    limits.check_size(sum(map(len, parts)) + (len(parts) - 1) * len(separator))
    return separator.join(parts)


def _b64enc(budget: Budget, text: bytes) -> bytes:
    budget.scan(len(text))
    limits.check_size((len(text) + 2) // 3 * 4)
    return base64.b64encode(text)


def image_redirect(redirects: Sequence[ImageRedirect]) -> Function:
    def run(_: Budget, reference: bytes) -> Struct:
        image, policy, secrets = runes.decode(reference), "", []
        if found := next((each for each in redirects if each.matches(image)), None):
            image, policy = found.rewrite(image), found.image_pull_policy or ""
            secrets = [each.name.encode() for each in found.image_pull_secrets]
        fields: dict[str, Value] = {
            "Image": runes.encode(image),
            "PullPolicy": policy.encode(),
            "PullSecrets": Slice.of(secrets),
        }
        return Struct("main.Image", fields, printed=runes.encode(image))

    return Function(run, (STRING,))


FUNCTIONS = {
    **helm.FUNCTIONS,
    "imageRedirect": image_redirect(()),
    "b64enc": Function(_b64enc, (STRING,)),
    "lower": _recase(runes.to_lower),
    "upper": _recase(runes.to_upper),
    "trim": Function(_trim, (STRING,)),
    "quote": Function(_quote, (STRING,)),
    "contains": Function(_contains, (STRING, STRING)),
    "replace": Function(_replace, (STRING, STRING, STRING)),
    "join": Function(_join, (STRINGS, STRING)),
    "default": Function(lambda _, fallback, text: text or fallback, (STRING, STRING)),
}
