"""Manifests and facts files, as people save them."""

from keel.manifests.documents import load, load_mapping
from keel.manifests.loaded import Document, Manifests, Placed, SiteDocument

__all__ = ["Document", "Manifests", "Placed", "SiteDocument", "load", "load_mapping"]
