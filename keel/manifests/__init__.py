"""Manifests and facts files, as people save them."""

from keel.manifests.documents import load, load_mapping
from keel.manifests.loaded import Document, KeelConfigDocument, Located, Manifests

__all__ = ["Document", "KeelConfigDocument", "Located", "Manifests", "load", "load_mapping"]
