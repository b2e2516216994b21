"""What is mounted on a path at present, and the least that makes it the wanted mount."""

import dataclasses

from keel.builtin.mount import definition, live, table
from keel.builtin.mount.definition import Mount
from keel.builtin.mount.live import Applied
from keel.builtin.mount.table import Mounted
from keel.builtin.shared import files
from keel.builtin.shared.report import Report
from keel.builtin.shared.root import HOST
from keel.builtin.systemd_unit import UnitFile
from keel.host import systemctl


def unit_at(path: str) -> Mount | None:
    content = files.read(HOST, UnitFile(definition.unit_of(path)).path)
    return definition.from_unit(path, content) if content else None


def mounted_at(path: str) -> Mounted | None:
    return table.at(path) if systemctl.is_running() else None


def applied_to(earlier: Mount | None, mounted: Mounted) -> Applied:
    """Without a record of this boot, the mount is as its unit says, or else as something unknown has made it."""
    if recorded := Applied.load(mounted):
        return recorded
    if earlier and mounted.may_show(earlier):
        return Applied.of(earlier, mounted)
    return dataclasses.replace(Applied.of(Mount(mounted.path, ""), mounted), what="")


def is_kept(wanted: Mount, mounted: Mounted, applied: Applied) -> bool:
    """Tell whether the live mount can stay, with a remount at most."""
    return live.is_same_source(wanted, mounted, applied) and not live.ignores_a_remount(wanted, mounted, applied)


def converge(report: Report, wanted: Mount, mounted: Mounted | None, applied: Applied | None) -> None:
    if mounted and applied and is_kept(wanted, mounted, applied):
        if live.needs_remount(wanted, mounted, applied):
            live.remount(report, wanted, mounted, applied)
        elif not report.check:
            Applied.of(wanted, mounted).save(wanted.path)
        return
    if mounted:
        live.unmount(report, wanted.path)
    live.mount(report, wanted)
