"""The value of ansible_python_interpreter. It is looked up at each use, since a role may install Python."""

from pathlib import Path
from typing import Any

from ansible.plugins.lookup import LookupBase

from keel.ansible_runtime import host_python

DOCUMENTATION = """
name: python
short_description: Find the host's own Python
description: Gives its path in the host, or an empty string if the host has none.
"""


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[Any], variables: Any = None, **_: Any) -> list[str]:
        return [host_python.find(Path(variables["keel_root"])) or ""]
