"""Several fragments, of which a value in the file picks one: containerd names its tables by the file's `version`."""

import codecs
import json
import re

from keel.builtin.config_merge import keys
from keel.builtin.shared.params import invalid
from keel.errors import KeelError

_HEADING = re.compile(rb"^---[ \t]+(\S[^\r\n]*)", re.MULTILINE)


class Choices:
    def __init__(self, path: str, content: bytes, key: str, *, format_name: str | None, absent: bool) -> None:
        """Split the fragments and check each, so that a mistake shows on the first node, whichever it needs."""
        preamble, *parts = _HEADING.split(content.removeprefix(codecs.BOM_UTF8))
        if not parts or any(line.strip() and not line.lstrip().startswith(b"#") for line in preamble.splitlines()):
            raise invalid(f"With choose_by, each fragment needs a heading with its values of {key}. Begin with: --- 2")
        by_value: dict[str, keys.KeysEdit] = {}
        lines_above = preamble.count(b"\n")
        for heading, fragment in zip(parts[::2], parts[1::2], strict=True):
            # The blank lines keep an error's line number that of the whole content.
            wanted = keys.KeysEdit(path, b"\n" * lines_above + fragment, format_name=format_name, absent=absent)
            lines_above += fragment.count(b"\n")
            if key in wanted.fragment.data:
                raise invalid(f"A fragment changes {key}, by which it is chosen. Change that in another config.")
            for value in heading.decode(errors="replace").partition("#")[0].split():
                if by_value.setdefault(value, wanted) is not wanted:
                    raise invalid(f"Two fragments are for {key} {value}. Remove one.")
        if not by_value:
            raise invalid(f"No heading has a value of {key}. Write one as in: --- 2")
        self.path, self.key, self.by_value = path, key, by_value

    def apply(self, old: bytes) -> bytes:
        return self._chosen(old).apply(old)

    def want(self, realpath: str) -> None:
        for each in self.by_value.values():
            each.want(realpath)

    def keep(self, realpath: str, old: bytes) -> None:
        self._chosen(old).keep(realpath, old)

    def _chosen(self, old: bytes) -> keys.KeysEdit:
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
