"""yum 3, on Amazon Linux 2 and RHEL 7. It has no repoquery, and its install never downgrades."""

import re
from collections.abc import Sequence
from pathlib import Path

from keel.builtin.package import commands, dnf, rpm
from keel.builtin.package.model import Package, Wanted
from keel.host import atomic

_PROVIDER = re.compile(r"(?m)^(\d+:)?(\S+)-([^-\s]+-[^-\s]+)\.(\w+) +:")
_YUMDB = Path("/var/lib/yum/yumdb")


class Yum(dnf.Dnf):
    name = "yum"
    program = "yum"
    lists = "/var/cache/yum"
    plugins = "/etc/yum/pluginconf.d"
    settings = "/etc/yum.conf"
    no_modules = ""

    def offers(self, name: str, *options: str) -> list[Package]:
        listed = self.look_up(*options, "--showduplicates", "provides", rpm.split_architecture(name)[0])
        rows = _PROVIDER.findall(listed)
        return rpm.answering(name, [rpm.package(found, arch, epoch + rest) for epoch, found, rest, arch in rows])

    def refresh(self) -> None:
        self.checked(self.run(self.program, "clean", "expire-cache"), "refresh its lists")
        self.checked(self.run(self.program, "-y", "makecache"), "refresh its lists")

    def steps(self, targets: Sequence[Wanted]) -> list[list[str]]:
        database = self.query()
        steps: dict[str, list[str]] = {}
        for target in targets:
            present = (each.version for each in database if each.is_called(target.name))
            down = target.version and any(self.is_older(target.version, version) for version in present)
            steps.setdefault("downgrade" if down else "install", []).append(rpm.nevra(target))
        # Downgrades go first, as a new package may need the older version.
        return [[verb, *words] for verb, words in sorted(steps.items())]

    def automatic(self) -> set[str]:
        return {name for file, name in _reasons().items() if commands.read(file).strip() == "dep"}

    def set_automatic(self, names: Sequence[str], automatic: bool) -> None:
        # The command yumdb is in another package. Equal files are hard links, so each is replaced.
        for file, name in _reasons().items():
            if name in names:
                atomic.write(file, b"dep" if automatic else b"user", 0o644)

    def set_hold(self, names: Sequence[str], held: bool) -> None:
        # Its delete matches whole entries, as in 0:htop-2.2.0-3.el7.*, so that a bare name finds none.
        versions = [f"{each.name}-{each.version.rpartition(':')[2]}" for each in self.query() if each.name in names]
        super().set_hold(names if held else [f"*:{version}.*" for version in versions], held)


def _reasons() -> dict[Path, str]:
    """Return each package's file with its name. The directory is called ID-NAME-VERSION-RELEASE-ARCH."""
    return {file: file.parent.name.partition("-")[2].rsplit("-", 3)[0] for file in _YUMDB.glob("*/*/reason")}
