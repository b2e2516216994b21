import contextlib

import pytest

from tests.agent.conftest import new_agent  # noqa: F401
from tests.bed import host, needs, packages


@pytest.fixture
def boot(debian_root):
    """Return a function that boots a host with that package manager."""
    with contextlib.ExitStack() as stack:

        def booted(manager, root=packages.root):
            with needs.skip_if_missing():
                return stack.enter_context(host.running(root(manager)))

        yield booted


@pytest.fixture
def apt_host(boot):
    return boot("apt")
