"""The files of examples/jobs, and what a site would put in them."""

import base64
import re

import yaml

from tests.bed import tools

DIRECTORY = tools.REPOSITORY / "examples/jobs"
OLD_FORMS = tools.REPOSITORY / "tests/data/jobs_as_several_configs"
MOVED = sorted(int(path.name[:2]) for path in OLD_FORMS.iterdir())
CRUN = b"#!/bin/sh\necho crun version 1.21\n"  # Job 7 has its checksum.
PASSWORD = 'p"w {{ 1 }} \\x'
AUTHORIZATION = "Basic " + base64.b64encode(f"nodes:{PASSWORD}".encode()).decode()
RUNTIME = "containerd://1.6.20"


def text(number, directory=DIRECTORY):
    [path] = directory.glob(f"{number:02}-*.yaml")
    return path.read_text()


def manifests(*numbers, url, certificate, key, directory=DIRECTORY):
    """Return those jobs with a site's values, and the objects that their comments say to create."""
    joined = "---\n".join(text(number, directory) for number in numbers)
    for placeholder in ("https://downloads.example.com", "https://packages.example.com"):
        joined = joined.replace(placeholder, url)
    return f"{sources(certificate=certificate, key=key)}---\n{joined}"


def without_rollouts(manifests):
    """Return the same without what waits for the controller."""
    return re.sub(r"(?m)^  rollout: .*\n", "", manifests)


def unguarded(manifests):
    """Return the same without that, and without what keeps a config from sharing its restart."""
    documents = list(yaml.safe_load_all(without_rollouts(manifests)))
    for spec in (document["spec"] for document in documents if "spec" in document):
        del spec["healthCheck"], spec["onFailureStrategy"]
        spec["services"] = [unit for each in spec.get("steps", [spec]) for unit in each.pop("services", ())]
    return yaml.safe_dump_all(documents)


def names(manifests):
    return {each["metadata"]["name"] for each in yaml.safe_load_all(manifests) if each["kind"] == "NodeConfig"}


def sources(*, certificate, key):
    login = {"username": "nodes", "password": PASSWORD}
    objects = [
        _source(
            "Secret", "registry-mirror", {name: base64.b64encode(x.encode()).decode() for name, x in login.items()}
        ),
        _source("ConfigMap", "company-ca", {"ca.crt": certificate}),
        _source("ConfigMap", "vendor-key", {"key.asc": key}),
    ]
    return yaml.safe_dump_all(objects)


def facts(system="debian", runtime=RUNTIME, **labels):
    return yaml.safe_dump({"Node": {"OS": system, "Arch": "amd64", "ContainerRuntime": runtime, "Labels": labels}})


def _source(kind, name, data):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": "keel-system"}, "data": data}
