"""Manifests and facts files, as people save them."""

from keel.manifests.directories import Recursive
from keel.manifests.documents import load, load_mapping
from keel.manifests.kustomize import Kustomization
from keel.manifests.loaded import Document, KeelConfigDocument, Located, Manifests

__all__ = [
    "Document",
    "KeelConfigDocument",
    "Kustomization",
    "Located",
    "Manifests",
    "Recursive",
    "load",
    "load_mapping",
]
