"""Archives for tests, and what a directory holds."""

import io
import os
import stat
import tarfile
import zipfile

KINDS = {"link": tarfile.SYMTYPE, "hard": tarfile.LNKTYPE, "device": tarfile.CHRTYPE, "directory": tarfile.DIRTYPE}


def tar(members):
    """Each name has a file's text, or a kind and a target."""
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w", format=tarfile.GNU_FORMAT) as made:
        for name, what in members.items():
            member, content = tarfile.TarInfo(name), what.encode() if isinstance(what, str) else b""
            member.mode, member.size = 0o755, len(content)
            if not isinstance(what, str):
                member.type, member.linkname = KINDS[what[0]], what[1]
            made.addfile(member, io.BytesIO(content))
    return data.getvalue()


def zipped(members, system=3, method=zipfile.ZIP_STORED, **stated):
    """`stated` is what the archive's directory claims of each member."""
    with zipfile.ZipFile(data := io.BytesIO(), "w") as made:
        for name, content in members.items():
            member = zipfile.ZipInfo(name)
            member.create_system, member.compress_type = system, method
            made.writestr(member, content)
            for field, value in stated.items():
                setattr(member, field, value)
    return data.getvalue()


def contents(top, *, modes=False):
    """Leave out Keel's own records."""
    found = {}
    for path in (each for each in top.rglob("*") if each.relative_to(top).parts[0] != "var"):
        what = ("link", os.readlink(path)) if path.is_symlink() else None if path.is_dir() else path.read_text()
        found[str(path.relative_to(top))] = (what, stat.S_IMODE(path.lstat().st_mode)) if modes else what
    return found


SCENARIO = tar({"tool-1.0/bin/tool": "tool\n"})
