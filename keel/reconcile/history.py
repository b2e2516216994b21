"""Put what a run has changed into the node's history. A run that changes nothing writes nothing."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence

from keel.engine.request import EnsureResult
from keel.host import footprint
from keel.reconcile.change import Change, Runtime
from keel.reconcile.job import Job
from keel.reconcile.outcome import Outcome
from keel.reconcile.select import decide
from keel.rollback.transaction import Transaction
from keel.state import history
from keel.state.history import Entry, PackageChange

ROLLED_BACK = "rolled-back"
_PACKAGE = re.compile(r"^([+-])(\S+) (.+)$", re.MULTILINE)


def differing(paths: Iterable[str], before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    """Return those of the paths that are not known to be as they were."""
    known = (path for path in paths if path in before and path in after)
    return [footprint.plain(path) for path in known if not footprint.same({path: before[path]}, {path: after[path]})]


def note_step(runtime: Runtime, change: Change, result: EnsureResult, paths: Sequence[str] | None) -> None:
    """Record a step's work at once, since the restart that follows may kill the agent.

    `paths` is None for a type with no footprint. Those that its tasks name then stand in.
    """
    if not (result.changed or paths):
        return
    hide = runtime.secrets.hide
    if paths is None:
        paths = hide("\n".join(result.paths)).split("\n") if result.paths else ()
    packages = _packages(hide("\n".join(result.packages))) if result.packages else ()
    part = _blank(change)._replace(paths=tuple(dict.fromkeys(paths)), packages=packages)
    _append(runtime, change, part)


def note_rollback(runtime: Runtime, change: Change, backup: Transaction) -> None:
    """Record a rollback that has just ended. It may be of an earlier process's change, or the host's own."""
    assert change.rolled_back
    units = backup.units
    part = _blank(change)._replace(
        action=ROLLED_BACK,
        revision=backup.terms.revision,
        reason=change.rolled_back.reason,
        message=runtime.secrets.hide(change.rolled_back.message),
        restarted=_units(change.restarted, "restarted") + _units(units, "restart"),
        reloaded=_units(change.restarted, "reloaded") + _units(units, "reload"),
    )
    _append(runtime, change, Entry("", "").followed_by(part))


def note_end(runtime: Runtime, change: Change, outcome: Outcome) -> Entry | None:
    """Record how the run has ended, and return the whole of its entry. None if it has left the host alone."""
    so_far, job, failed = change.recorded, change.job, outcome.result == "error"
    if so_far and so_far.action == ROLLED_BACK:
        return so_far
    rebooted = bool(job.visit and job.visit.rebooted) and not failed
    if not (job.enforcing and (so_far or outcome.changed or change.restarted or rebooted)):
        return None
    if failed:
        action = "failed"
    elif rebooted:
        action = "rebooted"
    elif job.resolved.reverting:
        action = "reverted"
    else:
        action = "changed" if so_far or outcome.changed else "restarted"
    says_more = failed or outcome.restart_pending or outcome.reboot_pending or job.resolved.reverting
    part = _blank(change)._replace(
        action=action,
        type=outcome.type,
        cause=_cause(job),
        reason=outcome.reason,
        message=outcome.message if says_more else "",
        restarted=_units(change.restarted, "restarted"),
        reloaded=_units(change.restarted, "reloaded"),
    )
    _append(runtime, change, part)
    return change.recorded


def _cause(job: Job) -> str:
    """A deletion raises the generation, so the run that reverts starts as if the spec had been edited."""
    if not job.last:
        return ""
    return "Deleted" if job.resolved.reverting and job.reason not in ("Retry", decide.REQUESTED) else job.reason


def _blank(change: Change) -> Entry:
    run_id, job = change.recorded.id if change.recorded else os.urandom(6).hex(), change.due
    if job is None:
        return Entry(run_id, change.state.key)
    return Entry(run_id, job.key, revision=job.resolved.revision, generation=job.resolved.candidate.generation)


def _append(runtime: Runtime, change: Change, part: Entry) -> None:
    """A run of the same revision as the last counts as a repeat until it shows itself to be more."""
    earlier, last = change.recorded, change.due.last if change.due else None
    whole = change.recorded = earlier.followed_by(part) if earlier else part
    repeat = bool(last and last.revision == part.revision and not (earlier and earlier.packages))
    has_recovered = part.action in ("changed", "restarted") and last and last.last_result != "success"
    if repeat and (part.packages or has_recovered or part.action in (ROLLED_BACK, "rebooted", "reverted")):
        part, repeat = whole, False  # Other repeats may push out its earlier lines.
    history.append(runtime.settings.state_dir, part, repeat=repeat)


def _units(done: Mapping[str, str], how: str) -> tuple[str, ...]:
    return tuple(unit for unit, each in done.items() if each == how)


def _packages(moves: str) -> tuple[PackageChange, ...]:
    """Pair each version that left with the one that came. A host can have several of a kernel."""
    versions: dict[str, tuple[list[str], list[str]]] = {}
    for sign, name, version in _PACKAGE.findall(moves):
        left, came = versions.setdefault(name, ([], []))
        if sign == "+":
            came.append(version)
        elif version in came:  # An earlier task of this run had installed it.
            came.remove(version)
        else:
            left.append(version)
    return tuple(PackageChange(name, *map(", ".join, both)) for name, both in versions.items() if any(both))
