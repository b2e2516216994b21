"""The files of examples/jobs, and what a site would put in them."""

import base64

import yaml

from tests.bed import tools

DIRECTORY = tools.REPOSITORY / "examples/jobs"
CRUN = b"#!/bin/sh\necho crun version 1.21\n"  # Job 7 has its checksum.
PASSWORD = 'p"w {{ 1 }} \\x'
AUTHORIZATION = "Basic " + base64.b64encode(f"nodes:{PASSWORD}".encode()).decode()
RUNTIME = "containerd://1.6.20"


def text(number):
    [path] = DIRECTORY.glob(f"{number:02}-*.yaml")
    return path.read_text()


def manifests(*numbers, url, certificate, key):
    """Return those jobs with a site's values, and the objects that their comments say to create."""
    joined = "---\n".join(map(text, numbers))
    for placeholder in ("https://downloads.example.com", "https://packages.example.com"):
        joined = joined.replace(placeholder, url)
    return f"{sources(certificate=certificate, key=key)}---\n{joined}"


def unguarded(manifests):
    """Return the same without what makes a config run alone, or wait for the controller."""
    documents = list(yaml.safe_load_all(manifests))
    for document in documents:
        for guard in ("healthCheck", "onFailureStrategy", "rollout"):
            document.get("spec", {}).pop(guard, None)
    return yaml.safe_dump_all(documents)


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
