"""Unpack some collections, and those that they depend on, from the wheel of the package ansible."""

import json
import sys
import zipfile


def pick(wheel: str, target: str, *wanted: str) -> None:
    names = list(wanted)
    with zipfile.ZipFile(wheel) as archive:
        for name in names:
            top = f"ansible_collections/{name.replace('.', '/')}/"
            needed = json.loads(archive.read(f"{top}MANIFEST.json"))["collection_info"]["dependencies"]
            names += [each for each in needed if each not in names]
            archive.extractall(target, [each for each in archive.namelist() if each.startswith(top)])


if __name__ == "__main__":
    pick(*sys.argv[1:])
