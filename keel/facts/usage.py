"""Which of the facts a config reads. Annotations and disks change often, and must not disturb the other configs."""

import re
from collections.abc import Iterable
from typing import Any

from keel.facts.snapshot import UNLISTED, Facts

# These are matched against a spec as JSON, in which a double quote has a backslash before it.
_ANY_ANNOTATION = re.compile(r"""\bAnnotations\b(?!\.\w++(?!\()|(?:\s++|\[|\.get\()(?:\\"|[`']))""")
_WHOLE = re.compile(r"""\bkeel_facts\b(?:\.Node\b|\[["']Node["']\])?+(?!\.\w++(?!\()|\.get\(|\[)""")


def as_read(facts: Facts, spec: str) -> Facts:
    """Return the facts without the annotations and the disks that this spec, as JSON, cannot read."""
    annotations = facts.node.annotations if "Annotations" in spec else {}
    if not _ANY_ANNOTATION.search(spec):
        annotations = {key: value for key, value in annotations.items() if key in spec}
    disks = facts.node.disks if "Disks" in spec else []
    return facts.model_copy(update={"node": facts.node.model_copy(update={"annotations": annotations, "disks": disks})})


def for_jinja(facts: Facts, texts: Iterable[str]) -> dict[str, Any]:
    """Return keel_facts. Jinja that uses it whole, as to print it, gets only the unlisted facts that it names."""
    given, sources = facts.to_json(), list(texts)
    if any(_WHOLE.search(each) for each in sources if "keel_facts" in each):
        for name in UNLISTED:
            if not any(re.search(rf"""[."']{name}\b""", each) for each in sources):
                del given["Node"][name]
    return given
