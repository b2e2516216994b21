"""Follows docs/how-to/from-kured.md, on two hosts that really reboot."""

import os
import re
import shutil
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import yaml

from tests.bed import commands, fleets, tools, workloads
from tests.maintenance import support

pytestmark = pytest.mark.slow

NAME = "reboot-when-needed"
SIGNAL = "/run/reboot-required"


class Reader:
    """Types the page's commands in a copy of the repository."""

    def __init__(self, plane, directory):
        self._directory = directory
        self.blocks = re.findall(
            r"```sh\n(.*?)```", (tools.REPOSITORY / "docs/how-to/from-kured.md").read_text(), re.DOTALL
        )
        for name in ("deploy", "examples/kured"):
            shutil.copytree(tools.REPOSITORY / name, directory / name)
        path = f"{Path(sys.executable).parent}:{Path(tools.find('kubectl')).parent}:{os.environ['PATH']}"
        own = {"PATH": path, "KUBECONFIG": str(plane.kubeconfig), "KUBECACHEDIR": str(directory / "cache")}
        self._environment = os.environ | own | {"NODE": "second"}

    def type(self, block=None, *, check=True):
        script = block or self.blocks.pop(0)
        options = "-ec" if check else "-c"
        return commands.run("sh", options, script, cwd=self._directory, env=self._environment).stdout

    def set_window(self, opens_in):
        file = self._directory / "examples/kured/keelconfig.yaml"
        config = yaml.safe_load(file.read_text())
        window = {"start": f"{datetime.now(UTC) + opens_in:%H:%M}", "duration": "4h", "timeZone": "UTC"}
        config["spec"]["maintenance"] |= {"windows": [window], "soak": "1s"}
        file.write_text(yaml.safe_dump(config))


@pytest.mark.usefixtures("debian_root")
def test_each_host_that_needs_it_reboots_once_and_one_at_a_time(tmp_path):
    with fleets.running(tmp_path, pods=True, controller_flags=support.QUICK) as fleet:
        reader, fleet.namespace = Reader(fleet.plane, tmp_path / "repository"), "keel-system"
        reader.type()
        workloads.allow_maintenance(fleet.plane)  # The bed's agents have another user.
        hosts = [fleet.boot(name) for name in ("first", "second")]
        for each in hosts:
            each.host.run("touch", SIGNAL)
        fleet.workloads.replicas("default", "web", ["first", "second"])
        fleet.workloads.budget("default", "web", maxUnavailable=1)
        fleet.plane.kubectl("annotate", "node", "first", "weave.works/kured-reboot-in-progress=yes")

        with support.watching(fleet) as witness:
            reader.type()
            reader.set_window(timedelta(hours=12))
            settings = reader.blocks[0]
            reader.type()
            plan = reader.type()
            assert "2 nodes, 2 drains, 2 reboots" in plan
            support.await_requests(fleet, NAME)
            report = reader.type(check=False)  # keel doctor misses Keel's pods, which the bed runs as processes.
            assert re.search(rf"Waiting: first, second\n.*{NAME}\n +AwaitingWindow", report)
            assert ("weave.works" in report, witness.history().drains) == (False, {})

            reader.type()
            assert reader.blocks == []
            assert fleet.until(lambda: witness.history().drains, "the node that was asked for") == {"second": 1}

            reader.set_window(timedelta(hours=-1))  # Now only the budget holds the other back.
            reader.type(settings)
            fleet.until(lambda: hosts[0].boots == 2 and support.is_at_rest(fleet), "the other node")
            fleet.wait_for(NAME, "Ready")
            seen = witness.history()

        assert (seen.drains, seen.most_out, seen.down_in_service) == ({"first": 1, "second": 1}, 1, set())
        assert min(seen.ready_pods[seen.ready_pods.index(2) :]) == 1
        for each in hosts:
            assert (each.boots, each.host.run("test", "-e", SIGNAL, check=False).returncode) == (2, 1)
            assert not {"maintenance", "rebootPending"} & each.agent.entry(NAME).keys()
