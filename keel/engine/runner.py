"""One Ensure is one ansible-runner invocation of a role. This process never imports `ansible`."""

import contextlib
import dataclasses
import os
import shlex
import sys
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from pydantic import JsonValue

from keel.api.validation import duration
from keel.engine import environ, invocation, library, orphans, reboots, rolecopy, warm, workspace
from keel.engine.playbook_process import PlaybookProcess
from keel.engine.request import EnsureRequest, EnsureResult
from keel.engine.result import ResultCollector, RunFailure
from keel.errors import KeelError
from keel.host import enter, processes, scratch
from keel.registry import collections
from keel.state import handlers


class Engine:
    """Runs roles in one root, one at a time. They are cold unless it is given servers."""

    def __init__(
        self,
        root: Path,
        *,
        state_dir: Path | None,
        roles_paths: Sequence[Path] = (),
        servers: warm.Servers | None = None,
    ) -> None:
        self._servers = servers
        self._root = root.absolute()
        self._roles_paths = tuple(roles_paths)
        self._state_dir = state_dir.absolute() if state_dir else None
        self._orphans = orphans.Orphans(self._state_dir)
        self._scratch_may_remain = True
        workspace.remove_stale()

    def start(self) -> None:
        """Let the servers load, for a run that is about to come."""
        if self._servers:
            self._servers.start(self._roles_paths)

    def wait_for_orphans(self, owner: str, cancelled: Callable[[], bool]) -> None:
        """Return once no module of an earlier run stands in the way of `owner`, or on a cancel.

        Raises:
            KeelError: StillRunning, if a module of this owner had to be spared.
        """
        self._orphans.wait(owner, cancelled)
        self._remove_scratch()

    def timed_out_modules(self) -> dict[str, float]:
        """Return the configs whose module has timed out and still runs, each with the end of its grace."""
        return self._orphans.timed_out()

    def ensure(self, request: EnsureRequest, cancelled: Callable[[], bool]) -> EnsureResult:
        """Run the role. Every fault comes back in the result."""
        try:
            if cancelled():
                raise KeelError(reason="Cancelled", message="The run was cancelled before it began. Run it again.")
            if not os.path.isdir(self._root):
                raise enter.root_missing(self._root)
            with (
                workspace.private_directory() as home,
                rolecopy.playbook_for(request, self._root) as playbook,
                self._serving() as sockets,
            ):
                try:
                    with scratch.in_use(self._root):
                        result = self._run(home, playbook, request, cancelled, sockets)
                        if result.reason == "TimedOut":
                            self._orphans.time_out(home / "modules", request.owner, grace=not request.backed_up)
                        return rolecopy.with_own_paths(_with_advice(result, playbook), playbook)
                finally:
                    self._orphans.collect(home / "modules")
                    self._scratch_may_remain = True
                    self._remove_scratch()
        except KeelError as error:
            return EnsureResult(ok=False, changed=False, reason=error.reason, message=error.message)

    def close(self) -> None:
        """End the servers and collect what has ended. A module that still runs is left to the next engine."""
        if self._servers:
            self._servers.close()
        self._orphans.collect()

    def _remove_scratch(self) -> None:
        if self._scratch_may_remain:
            self._scratch_may_remain = not scratch.remove_stale(self._root)

    def _serving(self) -> contextlib.AbstractContextManager[dict[str, str]]:
        return self._servers.serving(self._roles_paths) if self._servers else contextlib.nullcontext({})

    def _run(
        self,
        home: Path,
        playbook: Path,
        request: EnsureRequest,
        cancelled: Callable[[], bool],
        sockets: Mapping[str, str],
    ) -> EnsureResult:
        deadline = time.monotonic() + request.timeout.total_seconds()
        stop: RunFailure | None = None
        pending = self._pending_handlers(home, request)
        reboot_tasks = reboots.RebootTasks(self._root, self._state_dir, home, request)
        earlier, finishing = set(handlers.load(pending)), reboot_tasks.handlers_to_finish
        if not finishing <= earlier:
            handlers.save(pending, earlier | finishing)
        collector = ResultCollector(pending_handlers_restart=not earlier <= finishing)
        settings = {
            **self._connection(home, request),
            "keel_has_pending_handlers": bool(handlers.load(pending)),
            "keel_module_server": sockets.get("module", ""),
        }

        shared = "playbook" in sockets and invocation.may_share_a_process(request)
        server = self._servers.playbook_server if self._servers and "playbook" in sockets else None
        process = PlaybookProcess(server, shared=shared)

        def should_stop() -> bool:
            nonlocal stop
            if stop is None and (stop := _reason_to_stop(request, collector, deadline, cancelled)):
                self._abandon(home, process)
            return False  # Runner would signal a PID that may be gone by now.

        try:
            arguments = invocation.arguments(home, request, settings, playbook)
            runner = library.init_runner(
                private_data_dir=str(home),
                binary=sys.executable,  # With this, runner adds no playbook: it is among the arguments.
                cmdline=shlex.join(arguments),
                quiet=True,
                # As a keyword, suppress_output_file is ignored.
                settings={"pexpect_timeout": 0.1, "suppress_output_file": True},
                event_handler=collector.observe,
                cancel_callback=should_stop,  # Without one, runner takes over SIGTERM and SIGINT for good.
            )
            # envvars= would only add to a copy of our own environment.
            runner.config.env = environ.environment(home, self._roles_paths)
            runner.config.env["AWX_ISOLATED_DATA_DIR"] = runner.config.artifact_dir
            runner.config.env[handlers.PATH_VARIABLE] = str(pending)
            runner.config.env |= reboot_tasks.begin()
            runner.config.env[invocation.RESIDENT_VARIABLE] = "1" if shared else ""
            exit_status = library.run(runner, process.spawn)
        except KeelError:
            raise
        except Exception as error:  # Runner lets through whatever json and the disk raise.
            self._abandon(home, process)
            message = f"ansible-runner failed with {type(error).__name__}{collector.during()}. See the agent's log."
            return collector.result(None, stop or RunFailure("EngineCrashed", message, traceback.format_exc()))
        except BaseException:  # Such as Ctrl-C, which the playbook does not get in its own session.
            self._abandon(home, process)
            raise
        finally:
            process.close()
        result = reboot_tasks.finish(collector.result(exit_status, stop))
        if result.ok and not result.awaits_reboot:
            handlers.forget(pending)
        return result

    def _abandon(self, home: Path, process: PlaybookProcess) -> None:
        """End the playbook now, and the servers with it: they may be what holds the run up."""
        workers = _workers(home)
        playbooks = self._servers.playbooks() if self._servers else []
        self._orphans.expect_orphans(workers + playbooks + (self._servers.launchers() if self._servers else []))
        process.kill()
        processes.kill(workers + playbooks)
        if self._servers:
            self._servers.close()

    def _pending_handlers(self, home: Path, request: EnsureRequest) -> Path:
        note = handlers.path_for(self._state_dir or home, request.owner, request.handlers_name)
        if not request.check:
            return note
        copy = home / "handlers" / note.name  # A check shows what is pending, and clears nothing.
        handlers.save(copy, handlers.load(note))
        return copy

    def _connection(self, home: Path, request: EnsureRequest) -> dict[str, JsonValue]:
        preview = request.check and self._state_dir is None  # It has no write to finish, and must hold up no run.
        return {
            "keel_root": str(self._root),
            "keel_owner": request.owner,
            "keel_grace_seconds": 0 if preview else orphans.grace_seconds(request.timeout),
            "keel_record_directories": [str(path) for path in (home / "modules", *self._orphans.directories)],
        }


def _reason_to_stop(
    request: EnsureRequest, collector: ResultCollector, deadline: float, cancelled: Callable[[], bool]
) -> RunFailure | None:
    if cancelled():
        return RunFailure("Cancelled", f"The run was cancelled{collector.during()}. Run it again.")
    if time.monotonic() > deadline:
        what = f"The run timed out after {duration.format(request.timeout)}{collector.during()}."
        return RunFailure("TimedOut", f"{what} Find what holds it up, or raise the timeout.")
    return None


def _with_advice(result: EnsureResult, playbook: Path) -> EnsureResult:
    """Say how to add a collection that the role lacks. Ansible only suspects a misspelling."""
    if result.ok or not (name := collections.missing_from(result.message, [playbook.parent / "collections"])):
        return result
    message = f"The collection {name} is not installed. {collections.how_to_add(name)} {result.message}"
    return dataclasses.replace(result, message=message)


def _workers(home: Path) -> list[processes.Process]:
    """Return a run's ansible-playbook and its forks, which have left its process group."""
    return [each for each in processes.table() if f"@{home / 'variables.json'}" in each.arguments()]
