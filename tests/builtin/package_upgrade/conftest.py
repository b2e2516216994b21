import contextlib
import functools
import types

import pytest

from tests.bed import janitor, needs, packages, roots
from tests.builtin.package_upgrade import hosts


@pytest.fixture
def new_host():
    """Return a function that gives a host with that package manager."""
    needs.root()
    with contextlib.ExitStack() as stack:

        def made(manager):
            with needs.skip_if_missing():
                root = roots.writable_copy(hosts.root(manager), stack.enter_context(janitor.Janitor()), syncs=False)
            return types.SimpleNamespace(
                root=root,
                ensure=stack.enter_context(hosts.running(root)),
                run=functools.partial(packages.inside, root),
                versions=functools.partial(hosts.versions, root, manager),
            )

        yield made


@pytest.fixture
def host(new_host):
    return new_host("apt")
