"""Several fragments, of which a value in the file picks one: containerd names its tables by the file's `version`."""

import codecs
import json
import re
from dataclasses import dataclass

from keel.builtin.config_merge import keys, merge
from keel.builtin.shared import params
from keel.errors import KeelError

_HEADING = re.compile(rb"^---[ \t]+(\S[^\r\n]*)", re.MULTILINE)


@dataclass(frozen=True)
class Choices:
    path: str
    key: str
    by_value: dict[str, merge.Merge]

    def apply(self, old: bytes) -> bytes:
        return self._chosen(old).apply(old)

    def want(self, realpath: str) -> None:
        for each in self.by_value.values():
            keys.KeysEdit(each).want(realpath)

    def keep(self, realpath: str, old: bytes) -> None:
        keys.KeysEdit(self._chosen(old)).keep(realpath, old)

    def _chosen(self, old: bytes) -> merge.Merge:
        data = next(iter(self.by_value.values())).read(old).data
        found = f"no {self.key}"
        if self.key in data:
            value = data[self.key] if isinstance(data[self.key], str) else json.dumps(data[self.key], default=str)
            if value in self.by_value:
                return self.by_value[value]
            found = f"{self.key} {value}"
        raise KeelError(
            reason="NoMatchingFragment",
            message=f"{self.path} has {found}, and content is only for {self.key} {', '.join(self.by_value)}. "
            "Add a fragment for this file, or change the file first.",
        )


def parse(path: str, content: bytes, key: str, *, format_name: str | None, absent: bool) -> Choices:
    """Split the fragments and check each, so that a mistake shows on the first node, whichever it needs."""
    preamble, *parts = _HEADING.split(content.removeprefix(codecs.BOM_UTF8))
    if not parts or any(line.strip() and not line.lstrip().startswith(b"#") for line in preamble.splitlines()):
        raise params.invalid(
            f"With choose_by, each fragment needs a heading with its values of {key}. Begin with: --- 2"
        )
    by_value: dict[str, merge.Merge] = {}
    lines_above = preamble.count(b"\n")
    for heading, fragment in zip(parts[::2], parts[1::2], strict=True):
        # The blank lines keep an error's line number that of the whole content.
        wanted = merge.Merge(path, b"\n" * lines_above + fragment, format_name=format_name, absent=absent)
        lines_above += fragment.count(b"\n")
        if key in wanted.fragment.data:
            raise params.invalid(f"A fragment changes {key}, by which it is chosen. Change that in another config.")
        for value in heading.decode(errors="replace").partition("#")[0].split():
            if by_value.setdefault(value, wanted) is not wanted:
                raise params.invalid(f"Two fragments are for {key} {value}. Remove one.")
    if not by_value:
        raise params.invalid(f"No heading has a value of {key}. Write one as in: --- 2")
    return Choices(path, key, by_value)
