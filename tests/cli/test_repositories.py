"""-R and -k, on a repository as people keep one."""

import os
from pathlib import Path

import pytest

from tests.bed import needs, tools
from tests.cli import running

PATCH = "{apiVersion: keel.tlspu.io/v1, kind: NodeConfig, metadata: {name: a}, spec: {interval: %s}}"
FILES = {
    "top.yaml": running.manifest("top"),
    ".hidden.yaml": running.manifest("hidden"),
    ".gitlab-ci.yml": "stages: [plan]",
    ".github/workflows/ci.yaml": "on: push",
    "saved.YAML.txt": running.manifest("saved"),
    "names.yaml": (tools.REPOSITORY / "deploy/components/name-references/name-references.yaml").read_text(),
    "base/a.yaml": running.manifest("a"),
    "base/kustomization.yaml": "resources: [a.yaml]",
    "prod/Kustomization": "{namePrefix: p-, resources: [../base],"
    " configMapGenerator: [{name: m, files: [k=data.json]}],"
    " patches: [{path: patches/merge.yaml}, {path: ops.yaml, target: {kind: NodeConfig}}]}",
    "prod/patches/merge.yaml": PATCH % "1h",
    "prod/ops.yaml": "- {op: add, path: /spec/timeout, value: 1m}",
    "prod/data.json": "[1]",
}


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    Path("base/loop").symlink_to("..")
    Path("again.yaml").symlink_to("base/a.yaml")
    Path(".#top.yaml").symlink_to("an editor's lock")


@pytest.fixture
def kubectl(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(needs.tool('kubectl')).parent}:{os.environ['PATH']}")


@pytest.mark.parametrize(
    ("flags", "names", "note"),
    [
        pytest.param("-f .", "hidden a top", "skipped base/, prod/. Add -R", id="flat"),
        pytest.param("-f .//", "hidden a top", "skipped saved.YAML.txt.", id="near-suffix"),
        pytest.param("-R -f .", "hidden a top", "and 3 patches or other inputs", id="recursive"),
        pytest.param("-Rf base -f base/a.yaml", "a", "skipped base/loop/. -R follows no link", id="loop-and-repeat"),
        pytest.param("-f base/kustomization.yaml -f top.yaml", "top", "use -k", id="a-shells-glob"),
    ],
)
def test_each_manifest_is_read_once_and_other_files_are_no_error(flags, names, note):
    done = running.keel_here("validate", *flags.split())
    assert (done.returncode, done.stdout.replace("valid default/", "").split()) == (0, names.split()), done.stderr
    assert note in done.stderr


def test_a_copy_and_a_config_without_a_kind_are_still_errors():
    Path("prod/copy.yaml").write_text(FILES["top.yaml"])
    Path("prod/.no-kind.yaml").write_text("apiVersion: keel.tlspu.io/v1")
    done = running.keel_here("validate", "-Rf", ".")
    assert done.returncode == 2
    assert "default/top is already defined at prod/copy.yaml" in done.stderr
    assert "error: prod/.no-kind.yaml:1:1" in done.stderr


def test_k_does_not_offer_the_number_that_kustomize_made_of_a_mode(kubectl):
    Path("prod/ops.yaml").write_text("- {op: add, path: /spec/params/mode, value: 0644}")
    said = running.keel_here("validate", "-k", "prod").stderr
    assert ("Quote it as you wrote it" in said, '"420"' in said) == (True, False), said


def test_k_reads_what_kustomize_builds_and_names_the_config_at_fault(kubectl):
    assert running.keel_here("validate", "-k", "prod").stdout == "valid default/p-a\n"
    Path("prod/patches/merge.yaml").write_text(PATCH % "1d")
    assert "default/p-a: spec.interval" in running.keel_here("validate", "-k", "prod").stderr
    Path("base/a.yaml").unlink()
    done = running.keel_here("validate", "-k", "prod")
    assert (done.returncode, " failed: " in done.stderr, "a.yaml" in done.stderr) == (2, True, True)


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        ("validate -k prod", "neither is on PATH"),
        ("dump config -k prod", "neither is on PATH"),
        ("validate -k prod -f .", "-k cannot be used with -f or -R"),
        ("validate -k prod -k base", "-k takes one directory"),
        ("dump config -R", "Missing option '-f'"),
        ("plan -f . --prune", "--prune needs -l"),
        ("plan -f . -l a=b", "Add --prune"),
    ],
)
def test_what_cannot_work_is_refused(arguments, fault, monkeypatch):
    monkeypatch.setenv("PATH", "/nowhere")
    done = running.keel_here(*arguments.split())
    assert (done.returncode, fault in done.stderr) == (2, True), done.stderr


def test_a_failure_that_kubectl_words_as_a_log_line_is_read_out(monkeypatch, tmp_path):
    said = r'E0101 01:47:37.812053    1134 run.go:72] "command failed" err="no file \"a.yaml\""'
    Path("kustomize").write_text(f"#!/bin/sh\nprintf '%s' '{said}' >&2; exit 1")
    Path("kustomize").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert 'kustomize build failed: no file "a.yaml". Fix' in running.keel_here("validate", "-k", "prod").stderr
