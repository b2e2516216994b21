"""What a role cannot use on Keel. A run refuses it with these words, and `keel validate` names it beforehand.

Ansible's processes import this, so it imports nothing slow.
"""

import shlex
from collections.abc import Container

REASON = "UnsupportedTask"
# Stock modules by their short names, each with the rest of "Keel cannot run NAME, which".
MODULES = {
    "async_status": "asks after a task with poll: 0. Give that task a poll above 0, and remove this one.",
    "reboot": "needs a config that may reboot the node. Set spec.disruption to RebootIfNeeded.",
}
# Task keywords, each with a message in which {value} is what the role gave. Only the last three depend on become_user:
# they are refused when it is not root.
KEYWORDS = {
    "poll": "Keel cannot leave an async task running with poll: {value}. Give it a poll above 0, or start a unit.",
    "delegate_to": "Keel cannot reach {value} from this node. Remove delegate_to.",
    "become_method": "Keel changes user by itself, and cannot honour become_method: {value}. Remove it.",
    "become_flags": "Keel changes user by itself, and cannot honour become_flags: {value}. Remove them.",
    "become_exe": "Keel changes user by itself, and cannot honour become_exe: {value}. Remove it.",
}
LOCALHOST = ("localhost", "127.0.0.1", "::1")  # With the node's own names, all that delegate_to may be.
BECOME_METHODS = ("sudo", "su", "doas")  # By their short names. These do nothing but change user.
# They ask for no prompt, the user's HOME, or the environment that a task has anyway.
BECOME_FLAGS = ("-H", "--set-home", "-S", "--stdin", "-n", "--non-interactive", "-E", "--preserve-env")
_SHELL_FLAGS = ("-s", "--shell")  # su needs one for an account that cannot log in. Keel uses no account's shell.
_SHELLS = ("sh", "bash", "dash")


def module_message(name: str) -> str:
    return f"Keel cannot run {name}, which {MODULES[name]}"


def reboot_refusals(arguments: Container[str]) -> list[str]:
    given = (name for name in ("reboot_command", "boot_time_command") if name in arguments)
    return [f"Keel reboots the node by itself, and cannot honour {name}. Remove it." for name in given]


def keyword_message(keyword: str, value: object) -> str:
    return KEYWORDS[keyword].format(value=value)


def honours_become(keyword: str, value: str) -> bool:
    """Tell whether Keel can become a user other than root with this become_method, become_flags or become_exe."""
    if keyword == "become_method":
        return value.rpartition(".")[2] in BECOME_METHODS
    if keyword == "become_exe":
        return value.rpartition("/")[2] in ("", *BECOME_METHODS)
    try:
        flags = shlex.split(value.replace("--shell=", "--shell "))
    except ValueError:
        return False
    return all(
        flag in (*BECOME_FLAGS, *_SHELL_FLAGS) or (before in _SHELL_FLAGS and flag.rpartition("/")[2] in _SHELLS)
        for before, flag in zip(["", *flags], flags, strict=False)
    )
