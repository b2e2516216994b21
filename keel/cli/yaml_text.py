"""Results as YAML."""

from collections.abc import Sequence

import yaml

from keel import terminal
from keel.parsing import scalars


class _Dumper(yaml.SafeDumper):
    """Shows text of several lines as a block, the way that it was likely written."""

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # The output spells out what a terminal would obey, and only in double quotes does YAML read that back.
        style = '"' if terminal.printable(text) != text else "|" if "\n" in text else None
        if style is None and scalars.plain(text) != text:  # kubectl takes y for true, and 1e3 for a number.
            style = "'"
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=style)


_Dumper.add_representer(str, _Dumper.represent_text)


def of(documents: Sequence[object]) -> str:
    text: str = yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30)
    return text.removesuffix("\n")
