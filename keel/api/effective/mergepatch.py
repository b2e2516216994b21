"""JSON merge patches, as RFC 7386 defines them."""

from typing import Any


def apply(target: Any, patch: Any) -> Any:
    """Return the patched value, and change neither argument."""
    if not isinstance(patch, dict):
        return patch
    kept = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            kept.pop(key, None)
        else:
            kept[key] = apply(kept.get(key), value)
    return kept
