import functools

import pytest

from tests.bed import grub, janitor, needs


@pytest.fixture
def new_host():
    needs.root()
    with needs.skip_if_missing():
        grub.base()
    with janitor.Janitor() as cleaner:
        yield functools.partial(grub.booted, cleaner)


@pytest.fixture
def host(new_host):
    return new_host()
