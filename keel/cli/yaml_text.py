"""Results as YAML."""

from collections.abc import Sequence

import yaml

from keel.manifests import scalars


class _Dumper(yaml.SafeDumper):
    """Shows text of several lines as a block, the way that it was likely written."""

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # YAML reads these as line breaks unless they are escaped, which only double quotes do.
        style = '"' if set(text) & set("\x85\u2028\u2029") else "|" if "\n" in text else None
        if style is None and scalars.plain(text) != text:  # kubectl takes y for true, and 1e3 for a number.
            style = "'"
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=style)


_Dumper.add_representer(str, _Dumper.represent_text)


def of(documents: Sequence[object]) -> str:
    text: str = yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30)
    return text.removesuffix("\n")
