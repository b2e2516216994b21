"""Which built-in types a KeelConfig's package settings apply to, as their roles' meta/keel.yml say.

The answer is part of a revision, which the controller works out too. It has no added roles and loads no registry.
"""

import functools
from typing import Literal

from keel import resources
from keel.parsing import yaml_reader


@functools.cache
def names() -> frozenset[str]:
    return frozenset(role.name for role in resources.ROLES.iterdir())


@functools.cache
def that_follow(setting: Literal["defaultPackageInterval", "packageRedirects"]) -> frozenset[str]:
    """Return the names of the built-in types that list this setting under `follows`."""
    roles = (role for role in resources.ROLES.iterdir() if (role / "meta/keel.yml").exists())
    texts = {role.name: (role / "meta/keel.yml").read_text(encoding="utf-8") for role in roles}
    metas = {name: yaml_reader.load(text, yaml_reader.Text) for name, text in texts.items() if setting in text}
    return frozenset(name for name, meta in metas.items() if setting in meta.get("follows", ()))
