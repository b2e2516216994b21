"""The checksums that pin a download."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from keel.builtin.download import routes, web
from keel.builtin.shared import params
from keel.errors import KeelError


@dataclass(frozen=True)
class Checksums:
    given: dict[str, str]
    """In lower case, by algorithm."""

    @property
    def identity(self) -> str:
        return "".join(self.given.values())

    def measure(self, pieces: Iterable[bytes]) -> Self:
        """Return the same algorithms' checksums of other bytes."""
        digests = [hashlib.new(name) for name in self.given]
        for piece in pieces:
            for digest in digests:
                digest.update(piece)
        return type(self)({digest.name: digest.hexdigest() for digest in digests})

    def __str__(self) -> str:
        return ", ".join(f"{name} {value}" for name, value in self.given.items())


def parse(sha256: str | None, sha512: str | None) -> Checksums:
    given = {name: text.lower() for name, text in (("sha256", sha256), ("sha512", sha512)) if text}
    if not given:
        raise params.invalid("There is neither sha256 nor sha512. Give what sha256sum or sha512sum prints.")
    for name, text in given.items():
        if not re.fullmatch(f"[0-9a-f]{{{(digits := hashlib.new(name).digest_size * 2)}}}", text):
            raise params.invalid(f"{name} is not {digits} hexadecimal digits. Give what {name}sum prints.")
    return Checksums(given)


def fetched(root: Path, url: str, route: routes.Route, wanted: Checksums) -> Iterator[bytes]:
    """Yield the download. A wrong checksum raises after the last piece, and so before the writer's rename."""
    digests = [hashlib.new(name) for name in wanted.given]
    for piece in web.pieces(root, url, route):
        for digest in digests:
            digest.update(piece)
        yield piece
    for digest in digests:
        if digest.hexdigest() != (given := wanted.given[digest.name]):
            raise KeelError(
                reason="ChecksumMismatch",
                message=f"{web.shown(url)} has the {digest.name} {digest.hexdigest()}, not {given}. "
                "Check both against the publisher's list.",
            )
