import types

import pytest

from tests.bed import commands, needs


@pytest.fixture(scope="session")
def pairs(tmp_path_factory):
    """Public keys by name, and the directory that has their private keys."""
    needs.tool("ssh-keygen")
    directory = tmp_path_factory.mktemp("keys")
    kinds = {"one": ["ed25519"], "two": ["ed25519"], "ecdsa": ["ecdsa", "-b384"], "rsa": ["rsa", "-b1024"]}
    for name, kind in kinds.items():
        commands.run("ssh-keygen", "-q", "-N", "", "-C", name, "-f", directory / name, "-t", *kind)
    public = {name: (directory / f"{name}.pub").read_text().strip() for name in kinds}
    return types.SimpleNamespace(directory=directory, **public)
