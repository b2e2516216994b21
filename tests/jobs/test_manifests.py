"""What can be said of the jobs without a host, also for the systems that the bed lacks."""

import json
import re

import pytest
import yaml

from tests.bed import pki, tools
from tests.cli import running
from tests.jobs import jobs

NUMBERS = range(1, 11)


@pytest.fixture
def render(tmp_path):
    def rendered(*numbers, **facts):
        certificate = pki.Authority(tmp_path).certificate.read_text()
        manifests = jobs.manifests(*numbers, url="https://example.com", certificate=certificate, key="")
        (tmp_path / "facts.yaml").write_text(jobs.facts(**facts))
        done = running.keel_here(
            "render", "-f", running.save(tmp_path, manifests), "--facts-file", tmp_path / "facts.yaml", "-o", "json"
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return {each["name"]: each for each in json.loads(done.stdout)}

    return rendered


@pytest.mark.parametrize("number", NUMBERS)
def test_each_job_is_one_nodeconfig(number):
    assert len(jobs.names(jobs.text(number))) == 1


@pytest.mark.parametrize("number", jobs.MOVED)
def test_a_job_is_shorter_than_it_was_as_several(number):
    assert jobs.text(number).count("\n") < jobs.text(number, jobs.OLD_FORMS).count("\n")


@pytest.mark.parametrize("directory", ["jobs", "setups"])
def test_the_docs_list_every_example(directory):
    page = (tools.REPOSITORY / "docs/how-to/from-a-daemonset.md").read_text()
    listed = re.findall(rf"\(\.\./\.\./examples/{directory}/([^)]+)\)", page)
    assert sorted(listed) == sorted(path.name for path in (tools.REPOSITORY / "examples" / directory).iterdir())


def test_the_jobs_are_valid_as_shipped():
    done = running.keel_here("validate", "-f", jobs.DIRECTORY)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("system", "package", "path", "services"),
    [
        ("ubuntu", "open-iscsi", "/etc/chrony/chrony.conf", ["chrony", "ssh"]),
        ("rhel", "iscsi-initiator-utils", "/etc/chrony.conf", ["chronyd", "sshd"]),
    ],
)
def test_names_follow_the_distribution(render, system, package, path, services):
    configs = render(4, 5, 8, system=system)
    assert configs["iscsi"]["steps"][0]["params"]["package_name"] == package
    assert configs["chrony"]["steps"][-1]["params"]["path"] == path
    assert configs["chrony"]["steps"][-1]["services"] + configs["sshd-hardening"]["services"] == services


def restarting_the_nodes_daemons():
    for path in sorted((tools.REPOSITORY / "examples").rglob("*.yaml")):
        for document in yaml.safe_load_all(path.read_text()):
            spec = document.get("spec", {})
            services = str([each.get("services") for each in (spec, *spec.get("steps", ()))])
            if "kubelet" in services or "containerd" in services:
                yield pytest.param(document["spec"], id=document["metadata"]["name"])


@pytest.mark.parametrize("spec", list(restarting_the_nodes_daemons()))
def test_an_example_that_restarts_kubelet_or_containerd_has_every_guard(spec):
    assert {"healthCheck", "rollout", "timeout"} <= spec.keys()
    assert spec["onFailureStrategy"] == "rollback"
    for step in spec.get("steps", [spec]):
        if step["params"].get("path") == "/etc/containerd/config.toml":  # kubelet has no flag that only checks a file.
            assert "config dump" in step["params"]["validate"]
