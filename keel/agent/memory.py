"""Keeps glibc from holding memory that the agent has freed. With another C library, that part does nothing."""

import ctypes
import gc

_M_ARENA_MAX = -8
_libc = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_libc, "gnu_get_libc_version")


def prepare() -> None:
    """Call this once the imports are done, and before the first thread starts."""
    if _IS_GLIBC:  # It would give each thread a heap of its own, though only one at a time runs Python.
        _libc.mallopt(_M_ARENA_MAX, 1)
    gc.unfreeze()  # The command line froze the imports' garbage with the rest.
    gc.collect()
    gc.freeze()


def release() -> None:
    """Give free pages back to the kernel. By itself, glibc returns only those at the end of the heap."""
    if _IS_GLIBC:
        _libc.malloc_trim(0)
