"""`python -m tests.deploy.generate` writes the kustomize resources from the chart, and copies the CRDs into it."""

import collections
import re

from tests.bed import commands, tools
from tests.deploy import support

_EVERYTHING = "crds.install=false,webhook.enabled=true,webhook.certificate=cert-manager,monitoring.enabled=true"
_COMPONENTS = {"webhook.yaml": "webhook", "admission.yaml": "webhook", "monitoring.yaml": "monitoring"}
_COMPONENTS |= {"maintenance.yaml": "maintenance"}


def crd_copies():
    """Return each copy's text by its path. A link would not do: Flux drops links when it archives a repository."""
    return {support.CHART / "files/crds" / each.name: each.read_text() for each in support.DEPLOY.glob("crds/*.yaml")}


def files():
    """Return each generated file's text by its path."""
    # Apart, since this value also changes the controller's pod, which the component does with a patch.
    maintenance = _rendered("--set=maintenance.enabled=true", "--show-only=templates/maintenance.yaml")
    return _rendered(f"--set={_EVERYTHING}") | maintenance


def _rendered(*flags):
    argv = [tools.find("helm"), "template", "keel", support.CHART, "--namespace=keel-system", *flags]
    _, *parts = re.split(r"^---\n# Source: keel/templates/(.+)\n", commands.run(*argv).stdout, flags=re.MULTILINE)
    documents = collections.defaultdict(list)
    for name, text in zip(parts[::2], parts[1::2], strict=True):
        documents[name].append(f"{text.strip()}\n")
    return {
        _path(name): f"# Generated from deploy/chart/templates/{name} by `make generate`. Do not edit.\n"
        + "---\n".join(texts)
        for name, texts in documents.items()
    }


def _path(name):
    return support.DEPLOY / (f"components/{_COMPONENTS[name]}" if name in _COMPONENTS else "base") / name


if __name__ == "__main__":
    for source in (crd_copies, files):
        for path, content in source().items():
            path.parent.mkdir(exist_ok=True)
            path.write_text(content)
