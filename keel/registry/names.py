"""Which names a param or a var may have. Neither may change how Ansible reaches the host."""

import re

_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_RESERVED_PREFIXES = ("ansible_", "_ansible_", "__ansible_", "keel_")
_MAGIC_VARIABLES = frozenset(
    {
        "environment",
        "group_names",
        "groups",
        "hostvars",
        "inventory_dir",
        "inventory_file",
        "inventory_hostname",
        "inventory_hostname_short",
        "lookup",
        "omit",
        "play_hosts",
        "playbook_dir",
        "role_name",
        "role_names",
        "role_path",
        "role_uuid",
        "vars",
    }
)

# Any other name with this prefix may be a setting of some connection, become or shell plugin.
_HARMLESS_VARS = ("ansible_managed",)
_JINJA_LITERALS = ("true", "false", "none")


def objection_to_var(name: str) -> str | None:
    """Like `objection`, for a name in spec.vars."""
    if name.lower() in _JINJA_LITERALS:
        return "is a value in Jinja, and YAML makes one of a key such as on or no"
    return None if name in _HARMLESS_VARS else objection(name)


def objection(name: str) -> str | None:
    """Return why no param may have this name, as the rest of a sentence that starts with it."""
    if not _VARIABLE.fullmatch(name):
        return "is not a variable name: use letters, digits and underscores, and no digit first"
    for prefix in _RESERVED_PREFIXES:
        if name.startswith(prefix):
            return f"is reserved, as is every name that starts with {prefix}"
    if name in _MAGIC_VARIABLES:
        return "is reserved, since Ansible sets it"
    return None
