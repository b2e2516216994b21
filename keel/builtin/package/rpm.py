"""The database that dnf, yum and zypper share."""

import abc
import dataclasses
import re

from keel.builtin.package import model
from keel.builtin.package.manager import Manager
from keel.builtin.package.model import Package, Wanted

_FORMAT = r"%{NAME} %{ARCH} %{EPOCHNUM}:%{VERSION}-%{RELEASE}[ %{PROVIDENAME}]\n"
_ARCHITECTURE = re.compile(r"(:.*|\.(noarch|x86_64|i[3-6]86|aarch64|armv7hl|ppc64le|s390x|riscv64))$")


class RpmManager(Manager):
    record_locks = ("/var/lib/rpm/.rpm.lock", "/usr/lib/sysimage/rpm/.rpm.lock")

    @abc.abstractmethod
    def held_names(self) -> set[str]: ...

    def query(self) -> list[Package]:
        held = self.held_names()
        rows = map(str.split, self.checked(self.ask("rpm", "-qa", "--qf", _FORMAT), "list the packages").splitlines())
        return [
            dataclasses.replace(package(name, architecture, version), provides=frozenset(provides), held=name in held)
            for name, architecture, version, *provides in rows
            if name != "gpg-pubkey"  # A repository's key, which a refresh can import.
        ]

    def is_older(self, version: str, other: str) -> bool:
        # Before rpm 4.16, vercmp knows nothing of epochs and releases, so each part is compared alone.
        for ours, theirs in zip(_parts(version), _parts(other), strict=True):
            if ours != theirs:
                script = f'%{{lua:print(rpm.vercmp("{ours}", "{theirs}"))}}'
                if order := int(self.checked(self.ask("rpm", "--eval", script), "compare versions")):
                    return order < 0
        return False


def package(name: str, architecture: str, version: str) -> Package:
    return Package(name, version.removeprefix("0:"), frozenset({f"{name}.{architecture}", f"{name}:{architecture}"}))


def split_architecture(name: str) -> tuple[str, str]:
    """Return the name, and "" or a suffix such as ".i686"."""
    match = _ARCHITECTURE.search(name)
    return (name[: match.start()], f".{match[0][1:]}") if match else (name, "")


def answering(name: str, found: list[Package]) -> list[Package]:
    """Drop the other architectures of a name that gives one."""
    return [each for each in found if each.is_called(name)] if split_architecture(name)[1] else found


def nevra(target: Wanted) -> str:
    name, architecture = split_architecture(target.name)
    return f"{name}-{target.version}{architecture}" if target.version else name + architecture


def _parts(version: str) -> list[str]:
    # To rpm, all other characters are equal separators. Here they could end the Lua string.
    epoch, rest = model.split_epoch(re.sub(r"[^A-Za-z0-9~^:-]", ".", version))
    return [epoch, *(part or "0" for part in rest.partition("-")[::2])]
