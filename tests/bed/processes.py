"""A long-running `keel` command as a process, with its log, probes and metrics."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

from prometheus_client import parser

from tests.bed import wait


class Process:
    """The command must log JSON, and serve its probes on a loopback port.

    `source` is a directory with another copy of Keel, to run in place of this one.
    """

    def __init__(self, what, directory, source=None):
        self.process = None
        self.source = source
        self.patience = 120  # Seconds for any one wait.
        self._what = what
        self._log = directory / f"{what}.log"
        self._logged_before = 0

    def stop(self):
        """Return the exit status."""
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(timeout=self.patience)

    def kill(self):
        """SIGKILL it and all that it has started, as the end of a container does."""
        for pid in _family(self.process.pid):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.process.wait(timeout=self.patience)

    def close(self):
        if self.process and self.process.poll() is None:
            self.stop()
        with contextlib.suppress(FileNotFoundError):
            print(self._log.read_text())  # pytest shows it if the test failed.

    def probe(self, path):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            response = opener.open(f"http://127.0.0.1:{self._port}{path}", timeout=30)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return response.status, response.read().decode()

    def logged(self, event=None, **fields):
        """Return the matching records of this process, across its restarts."""
        lines = self._log.read_text().split("\n")[:-1] if self._log.exists() else []
        wanted = fields | ({"event": event} if event else {})
        return [record for record in map(json.loads, lines) if wanted.items() <= record.items()]

    def wait_for_log(self, event):
        def since_start():
            return next((each for each in self.logged()[self._logged_before :] if each["event"] == event), None)

        return self.wait(since_start, f"the {self._what} to log {event!r}")

    def wait(self, condition, what):
        def while_alive():
            value = condition()
            assert value or self.process.poll() is None, f"the {self._what} exited while waiting for {what}"
            return value

        return wait.until(while_alive, what, timeout=self.patience)

    def metrics(self):
        """Return each sample's value by its name and its labels' values, as in ("keel_changes_total", "file")."""
        families = parser.text_string_to_metric_families(self.probe("/metrics")[1])
        found = (sample for family in families for sample in family.samples)
        return {(each.name, *(each.labels[name] for name in sorted(each.labels))): each.value for each in found}

    def _command(self, *arguments):
        place = ["env", f"--chdir={self.source}"] if self.source else []  # `-m` looks there first.
        return [*place, sys.executable, "-m", "keel", self._what, *arguments]

    def _launch(self, argv, ready):
        self._logged_before = len(self.logged())
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self._port = self.wait_for_log("serving probes")["port"]
        if ready:
            self.wait(lambda: self.probe("/readyz")[0] == 200, f"the {self._what} to be ready")
        return self


def _family(pid):
    """Stop a process and its descendants, so that none forks or ends meanwhile, and return their ids."""
    children = []
    with contextlib.suppress(ProcessLookupError, FileNotFoundError):
        os.kill(pid, signal.SIGSTOP)
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with contextlib.suppress(ProcessLookupError, FileNotFoundError):
                children += map(int, (thread / "children").read_text().split())
    return [pid, *(each for child in children for each in _family(child))]
