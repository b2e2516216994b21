"""A redirected repository's life, in passes on a booted host."""

import json
import sys
from pathlib import Path

import pytest
import yaml

from tests.bed import host, packages, supply, tools
from tests.builtin import inside
from tests.builtin.test_package_repository import signer  # noqa: F401
from tests.cli import running
from tests.reconcile.passes import Passes
from tests.redirects import redirected
from tests.redirects.redirected import LOGIN, VENDOR

LOGIN_FILE = "/etc/apt/auth.conf.d/keel-vendor.redirect.conf"


@pytest.mark.slow
def test_a_rotation_restarts_nothing_and_a_revert_leaves_no_secret(debian_root, signer):  # noqa: F811
    with (
        host.running(packages.root("apt")) as node,
        supply.serving(supply.apt_repository(signer), node) as mirror,
        inside.calling(node.pod("env", f"PYTHONPATH={tools.REPOSITORY}", sys.executable, "-Pm", __name__)) as call,
    ):
        node.add_unit("user.service", "[Service]\nExecStart=/bin/sleep infinity\n")
        config = redirected.repository(spec={"services": ["user"], "deletionPolicy": "Revert"}, suite="stable")
        redirect = {"oldPrefix": VENDOR, "newPrefix": f"{mirror.url}/", "secretRef": {"name": "s"}}
        redirect["verify"] = {"secretRef": {"name": "s"}}

        def run(config=config, password=None, **options):
            secrets = {"s": LOGIN | {"password": password, "key": signer.key}} if password else {}
            done = call("", config=config, redirect=redirect, secrets=secrets, options=options)
            assert "hunter2" not in done.all
            assert signer.key.splitlines()[3] not in done.all
            return done

        mirror.login = supply.basic(LOGIN["username"], "first-hunter2")
        assert "(hidden)" in run(password="first-hunter2", check=True).all
        refused = run(password="wrong-hunter2")
        assert (refused.reason, "401" in refused.all) == ("RefreshFailed", True)
        assert run(password="first-hunter2").restarted == ["user.service"]

        mirror.login = supply.basic(LOGIN["username"], "second-hunter2")
        foreseen = run(password="second-hunter2", check=True)
        assert (foreseen.reason, "would restart" in foreseen.all) == ("WouldChange", False)
        rotated = run(password="second-hunter2")
        assert (rotated.reason, rotated.changes, rotated.restarted) == ("Changed", True, [])
        directories = [node.root / each for each in ("etc", "var/lib/keel", "var/log", "var/tmp")]
        assert redirected.files_with("hunter2", *directories) == [node.root / LOGIN_FILE[1:]]
        assert redirected.files_with(signer.key.splitlines()[3], node.root / "var/lib/keel") == []

        other = yaml.safe_load(running.manifest(path=LOGIN_FILE))
        assert "may hold a Secret" in run(other, check=True).all

        reverted = run(reverting=["vendor"])  # The Secret has gone first.
        assert (reverted.reason, reverted.changes) == ("Reverted", True), reverted.all
        assert list(node.root.glob("etc/apt/*/keel-vendor*")) == []


if __name__ == "__main__":
    answers, sys.stdout = sys.stdout, sys.stderr  # The log goes to standard output.
    passes = Passes(Path("/host"), state_dir=Path("/host/var/lib/keel"))
    for _, _, given in map(json.loads, sys.stdin):
        combined, inputs = redirected.combine(given["redirect"]), redirected.secrets(**given["secrets"])
        [done] = passes.apply(given["config"], effective=combined, inputs=inputs, diff=True, **given["options"])
        answer = {"reason": done.reason, "changes": done.changed, "restarted": done.restarted, "all": repr(done)}
        print(json.dumps(answer), file=answers, flush=True)
