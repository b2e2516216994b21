import functools

import pytest

from keel.host import processes
from tests.bed import needs
from tests.engine import support


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    return tmp_path / "root"


@pytest.fixture
def entered_root(root):
    """An empty root for tests whose modules have to enter it."""
    needs.root()
    return root


@pytest.fixture
def shell_root(busybox_root):
    """A root with a shell. Whatever a test leaves running in it is ended."""
    yield busybox_root
    processes.kill(support.processes_in(busybox_root))


@pytest.fixture(params=["warm", "cold"] if support.WARM else ["cold"])
def each_mode(request, monkeypatch):
    """For the rules that each mode keeps by its own means."""
    monkeypatch.setenv("KEEL_ENGINE", request.param)
    monkeypatch.setattr(support, "WARM", request.param == "warm")


@pytest.fixture
def role(tmp_path):
    return functools.partial(support.role, tmp_path)


@pytest.fixture
def sabotage(tmp_path, monkeypatch):
    """Have each server run some code as it starts."""

    def install(code):
        (tmp_path / "site").mkdir()
        (tmp_path / "site/sitecustomize.py").write_text(
            f"import os, sys\nif 'keel.ansible_runtime.forkserver' in sys.orig_argv:\n    {code}"
        )
        monkeypatch.syspath_prepend(tmp_path / "site")

    return install
