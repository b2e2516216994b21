"""Load `cryptography` only for a run that uses the filter `vault` or `unvault`. It takes 8 MiB.

The server imports Ansible with it absent. Relies on that working, on VaultAES256 being made before each use, and on
the names below.
"""

import importlib
import inspect
import pkgutil
from typing import Any

_NAMES = {
    "InvalidSignature": "exceptions:InvalidSignature",
    "hashes": "hazmat.primitives.hashes:",
    "padding": "hazmat.primitives.padding:",
    "HMAC": "hazmat.primitives.hmac:HMAC",
    "PBKDF2HMAC": "hazmat.primitives.kdf.pbkdf2:PBKDF2HMAC",
    "C_Cipher": "hazmat.primitives.ciphers:Cipher",
    "algorithms": "hazmat.primitives.ciphers.algorithms:",
    "modes": "hazmat.primitives.ciphers.modes:",
}


def install() -> None:
    vault = importlib.import_module("ansible.parsing.vault")
    construct = vault.VaultAES256.__init__
    used = {name for each in vars(vault.VaultAES256).values() for name in _globals_of(each)}
    if missing := _NAMES.keys() - used:
        raise LookupError(f"Ansible's vault does not use {min(missing)}.")

    def load_and_construct(self: Any) -> None:
        names = {name: pkgutil.resolve_name(f"cryptography.{source}") for name, source in _NAMES.items()}
        vars(vault).update(names, HAS_CRYPTOGRAPHY=True)
        construct(self)

    vault.VaultAES256.__init__ = load_and_construct


def _globals_of(method: Any) -> tuple[str, ...]:
    method = inspect.unwrap(getattr(method, "__func__", method))
    return method.__code__.co_names if hasattr(method, "__code__") else ()
