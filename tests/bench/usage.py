"""What a process and its descendants use, from /proc, and what an API server has been asked to write."""

import contextlib
import os
import re
import time
from dataclasses import dataclass
from pathlib import Path

from prometheus_client import parser

_READS = {"GET", "LIST", "WATCH"}


@dataclass(frozen=True)
class Usage:
    processes: int
    pss: float
    """MiB. A shared page is divided among the processes that share it."""
    core_percent: float
    writes: int


def family(pid):
    """Return the fields of /proc/PID/stat, from the state on, of the process and each living descendant."""
    everyone = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            everyone[int(path.parent.name)] = path.read_text().rpartition(")")[2].split()
    found = [pid]
    for parent in found:
        found += [each for each, fields in everyone.items() if int(fields[1]) == parent and fields[0] != "Z"]
    return {each: everyone[each] for each in found}


def api_writes(plane):
    """Count the requests to write, but for those with which the API server renews its own Lease."""
    lines = [
        line for line in plane.request("GET", "/metrics").splitlines() if line.startswith("apiserver_request_total")
    ]
    samples = [each for found in parser.text_string_to_metric_families("\n".join(lines)) for each in found.samples]
    writes = [each for each in samples if each.labels["verb"] not in _READS and each.labels["resource"] != "leases"]
    return int(sum(each.value for each in writes))


def watch(plane, pid, seconds):
    writes, ticks, started = api_writes(plane), _ticks(pid), time.monotonic()
    time.sleep(seconds)
    share = (_ticks(pid) - ticks) / os.sysconf("SC_CLK_TCK") / (time.monotonic() - started)
    members = family(pid)
    return Usage(len(members), sum(map(_pss, members)), 100 * share, api_writes(plane) - writes)


def cpu_seconds(pid):
    return _ticks(pid) / os.sysconf("SC_CLK_TCK")


def peak_mib(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def is_resting(pid):
    before = _ticks(pid)
    time.sleep(0.1)
    return _ticks(pid) == before


def _ticks(pid):
    return sum(int(field) for fields in family(pid).values() for field in fields[11:15])


def _pss(pid):
    return int(re.search(r"\nPss:\s+(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())[1]) / 1024
