"""Running kustomize for -k, and telling its own files from manifests for -f."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from typing import Any

from keel.errors import InputError
from keel.manifests import source, stream
from keel.manifests.source import SourceText
from keel.manifests.tree import Node

FILE_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")

_BUILDERS = (("kustomize", "build"), ("kubectl", "kustomize"))
# How some builds of kubectl, such as the one that gcloud installs, word a failure.
_LOG_LINE = re.compile(r'^E\d{4} [^]]*\] "command failed" err="(.*)"$')
# The fields of a kustomization that name files which are no whole objects. A list is entered wherever one is found.
_PARTS = (
    ("patches", "path"),
    ("patches",),
    ("patchesJson6902", "path"),
    ("patchesStrategicMerge",),
    ("replacements", "path"),
    ("configurations",),
    ("crds",),
    ("openapi", "path"),
    ("generators",),
    ("transformers",),
    ("validators",),
    ("configMapGenerator", "files"),
    ("configMapGenerator", "envs"),
    ("secretGenerator", "files"),
    ("secretGenerator", "envs"),
    ("helmCharts", "valuesFile"),
    ("helmCharts", "additionalValuesFiles"),
)
_TRANSFORMER_SETTINGS = frozenset(
    ("nameReference", "namePrefix", "nameSuffix", "namespace", "varReference", "images", "replicas")
) | {"commonLabels", "templateLabels", "labels", "commonAnnotations"}


class Kustomization(str):
    """A directory for kustomize to build."""

    __slots__ = ()


def build(directory: str) -> tuple[SourceText, list[str]]:
    """Return what kustomize builds, and its warnings."""
    builder = next((each for each in _BUILDERS if shutil.which(each[0])), None)
    if builder is None:
        message = "-k needs kustomize or kubectl, and neither is on PATH. Install one, or give the files with -f."
        raise InputError(reason="KustomizeFailed", message=message)
    name = " ".join(builder)
    try:
        done = subprocess.run([*builder, "--", directory], stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except OSError as error:
        message = f"{builder[0]} cannot be run: {error.strerror}. Install it again."
        raise InputError(reason="KustomizeFailed", message=message) from None
    said = [line.strip() for line in done.stderr.decode(errors="replace").splitlines() if line.strip()]
    if done.returncode:
        fault = " ".join(line for line in said if not line.startswith("# Warning")) or f"exit code {done.returncode}"
        fault = _LOG_LINE.sub(lambda line: line[1].replace('\\"', '"'), fault)
        fault = fault.removeprefix("error: ").removeprefix("Error: ").rstrip(".")
        raise InputError(reason="KustomizeFailed", message=f"{name} failed: {fault}. Fix the kustomization.")
    origin = source.decode(f"kustomization {source.display_name(directory)}", done.stdout, is_built=True)
    return origin, [f"{name}: {line.removeprefix('# ')}" for line in said]


def settings_in(path: str) -> dict[str, Any] | None:
    """Return what a kustomization file holds. Any other file, and one that does not parse, gives None."""
    if os.path.basename(path) not in FILE_NAMES:
        return None
    try:
        first, *others = [each for each, _ in stream.documents(source.read(path))] or [Node({}, 0)]
    except InputError:
        return None
    if others or not isinstance(first, Node) or not isinstance(first.value, dict):
        return None
    return first.value if first.value.get("kind") in (None, "Kustomization", "Component") else None


def parts_of(kustomizations: Mapping[str, Mapping[str, Any]]) -> set[str]:
    """Return the real paths of the patches, settings and data that kustomizations name, but not as resources."""

    def named(*fields: tuple[str, ...]) -> set[str]:
        return {
            os.path.realpath(os.path.join(os.path.dirname(path), name))
            for path, settings in kustomizations.items()
            for field in fields
            for name in _texts_at(settings, field)
            if name.isprintable()  # A patch may be written in place.
        }

    return named(*_PARTS) - named(("resources",))


def is_transformer_settings(value: object) -> bool:
    """Tell whether a document is what a kustomization's `configurations` name. It has no kind to go by."""
    return (
        isinstance(value, dict)
        and bool(value)
        and value.keys() <= _TRANSFORMER_SETTINGS
        and all(isinstance(each, list) for each in value.values())
    )


def _texts_at(value: object, field: tuple[str, ...]) -> Iterator[str]:
    for each in value if isinstance(value, list) else [value]:
        if field and isinstance(each, dict):
            for text in _texts_at(each.get(field[0]), field[1:]):
                yield text.split("=", 1)[-1] if field[0] == "files" else text  # A generator's is [KEY=]PATH.
        elif not field and isinstance(each, str):
            yield each
