"""Manifests and facts files, as people save them."""

from keel.manifests.documents import load, load_mapping
from keel.manifests.loaded import Document, KeelConfigDocument, Manifests, Placed

__all__ = ["Document", "KeelConfigDocument", "Manifests", "Placed", "load", "load_mapping"]
