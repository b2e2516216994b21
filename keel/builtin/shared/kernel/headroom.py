"""Whether the node has the memory for a pool of huge pages, or for the kernel's reserve."""

import re
from pathlib import Path

from keel.builtin.shared.kernel import spelling
from keel.errors import KeelError
from keel.host import paths

_RESERVE = "min_free_kbytes"


def require(root: Path, file: Path, name: str, value: str, shown: str | None) -> None:
    """Refuse more than is available. Even for a moment, a pool or reserve that takes all memory kills processes."""
    if not (spelling.is_pool(file.name) or file.name == _RESERVE):
        return
    sizes = dict(re.findall(r"(\w+): +(\d+) kB", paths.read_text(root, "/proc/meminfo") or ""))
    wanted, present = spelling.number(value), spelling.number(shown or "")
    own_size = re.fullmatch(r"hugepages-(\d+)kB", file.parent.name)
    unit = 1 if file.name == _RESERVE else own_size[1] if own_size else sizes.get("Hugepagesize")
    if wanted is None or present is None or not unit or "MemAvailable" not in sizes:
        return
    needed = (wanted - present) * int(unit)
    if needed > (available := int(sizes["MemAvailable"]) + int(sizes["SwapFree"])):
        message = (
            f"{name} = {wanted} needs {needed >> 10} MiB more, and this node has {available >> 10} MiB "
            "available. Ask for less."
        )
        raise KeelError(reason="KernelValueRefused", message=message)
