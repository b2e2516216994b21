"""Why a unit is down, in its own words. They are read at the failure, before a rollback starts the unit again."""

import contextlib
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from keel import terminal
from keel.errors import KeelError
from keel.host import footprint, output, systemd, unit_logs
from keel.reconcile.change import Runtime
from keel.reconcile.job import Job
from keel.render.rendered import RenderedConfig, RenderedStep
from keel.state.sensitive import SensitivePaths

_MOST_QUOTED = 200
_EXCERPT_LINES, _EXCERPT_LINE = 20, 400
_SECONDS_FOR_ALL_UNITS = 4  # The host's deadline for a commit leaves little more.


@dataclass(frozen=True)
class Cause:
    result: str = ""
    """With the exit status, as in "exit-code, exit status 3"."""
    last_line: str = ""
    excerpt: str = ""
    hidden: bool = False

    def after(self, fault: str) -> str:
        """Return a sentence that begins with the fault."""
        word = self.result.partition(",")[0]  # The fault may end in it already.
        text = fault.removesuffix(f" ({word})") + f" ({self.result})" if self.result else fault
        if self.hidden:
            return f"{text}. Its log is hidden, as it may hold a Secret."
        return f'{text}. It logged: "{self.last_line}".' if self.last_line else f"{text}."


def unit_of(step: RenderedStep) -> str:
    """Return the unit that a built-in type manages, if it does."""
    return str(step.variables.get("unit") or "") if step.type.built_in else ""


def may_hold_a_secret(runtime: Runtime, rendered: RenderedConfig, text: str) -> bool:
    paths = {*rendered.written_paths, *footprint.realpaths(runtime.settings.root, rendered.written_paths)}
    return rendered.sensitive or SensitivePaths(runtime.settings.state_dir).matches(paths, text)


def of_unit(runtime: Runtime, jobs: Iterable[Job], unit: str, since: float) -> Cause:
    """`jobs` are all that have given the unit something to read. A fault here never replaces the failure."""
    try:
        found = unit_logs.read(runtime.settings.root, unit, since, runtime.cancelled)
    except KeelError:
        return Cause()
    result, text = ", ".join(filter(None, (found.result, found.ending))), "\n".join(found.lines[-_EXCERPT_LINES:])
    if not text:
        return Cause(result)
    # A revert has no rendered config to tell whether it was sensitive.
    if any(job.rendered is None or may_hold_a_secret(runtime, job.rendered, text) for job in jobs):
        return Cause(result, hidden=True)
    lines = [each for each in runtime.secrets.hide(text).split("\n") if each.strip()]  # Before a cut can split a value.
    excerpt = (output.abridged(terminal.printable(each), _EXCERPT_LINE) for each in lines[-_EXCERPT_LINES:])
    last_line = output.abridged(terminal.printable(lines[-1].strip()), _MOST_QUOTED)
    return Cause(result, last_line, "\n".join([f"The journal of {unit}:", *excerpt]))


def explained(message: str, cause: Cause) -> str:
    """Return a unit's error with its cause. The advice to read the journal stays if no line of it is shown."""
    fault, see, rest = message.partition(systemd.SEE_JOURNAL)
    return cause.after(fault.rstrip(". ")) + (f" {see}{rest}" if see and not cause.last_line else "")


def of_health_check(runtime: Runtime, job: Job, since: float) -> Sequence[tuple[str, str]]:
    """Return a sentence and an excerpt for each unit that is down, and then for each that has logged in this run."""
    assert job.rendered
    if not runtime.systemd.is_running():
        return ()
    down, running = [], []
    deadline = time.monotonic() + _SECONDS_FOR_ALL_UNITS
    seen: set[str] = set()
    restarted = job.rendered.all_units
    for step, unit in [*((None, each) for each in restarted), *((each, unit_of(each)) for each in job.rendered.steps)]:
        if not unit or {unit, f"{unit}.service"} & seen or time.monotonic() > deadline:
            continue
        seen.add(unit)
        with contextlib.suppress(KeelError):  # A template has no state.
            state = runtime.systemd.state(unit)
            name = f"The unit of step {step.name or step.type.name}" if step and step.sensitive else unit
            # A step may have stopped its unit on purpose.
            if not (state.running or state.finished) and (step is None or state.result not in ("", "success")):
                cause = of_unit(runtime, [job], unit, 0)
                down.append((cause.after(f"{name} is not running"), cause.excerpt))
            elif (cause := of_unit(runtime, [job], unit, since)).result or cause.last_line:
                running.append((cause.after(f"{name} is {state.active}"), cause.excerpt))
    return [*down, *running]
