"""Azure Linux and Photon. Their yum is a link to tdnf, which has other commands and output."""

from collections.abc import Sequence

from keel.builtin.package import yum
from keel.builtin.package.model import Package, Wanted
from keel.errors import KeelError


class Tdnf(yum.Yum):
    """Only rpm's database is read, so a config that is met succeeds and any other is refused."""

    name = "tdnf"
    program = "tdnf"
    lists = "/var/cache/tdnf"

    def offers(self, name: str, *options: str) -> list[Package]:
        provided = any(name in each.provides and not each.is_called(name) for each in self.query())
        if provided and Wanted(name) in self.request.packages:
            return []  # An installed provider meets a name that has no version.
        raise _unsupported(f"install {name}")

    def removed_by_removal(self, names: Sequence[str]) -> set[str]:
        raise _unsupported(f"remove {names[0]}")

    def automatic(self) -> set[str]:
        return set()

    def why_no_hold(self) -> str | None:
        return "it does not support tdnf's locks. Remove hold."


def _unsupported(action: str) -> KeelError:
    return KeelError(
        reason="NoPackageManager",
        message=f"Keel cannot {action}: this host's package manager is tdnf, which is not supported. "
        "Run tdnf with the type script, or leave this node out with nodeSelector.",
    )
