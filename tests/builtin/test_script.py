import functools
import json

import pytest

from keel import resources
from keel.builtin.shared import validation
from keel.host import health
from tests.bed import tools, wait
from tests.builtin import inside
from tests.engine import support


@pytest.fixture(scope="module")
def script(systemd_host):
    with inside.calling_in(systemd_host) as call:
        yield functools.partial(call, "script")


def test_apply_runs_only_when_check_fails_and_never_in_check_mode(systemd_host, script):
    stamp = functools.partial(
        script, check="echo c >>/etc/calls; test -e /etc/done", apply="echo a >>/etc/calls; >/etc/done"
    )
    assert [stamp(dry=dry).outcome for dry in (True, False, False)] == [(None, True), (None, True), (None, False)]
    assert (systemd_host.root / "etc/calls").read_text().split() == list("ccacc")


@pytest.mark.parametrize(
    ("check", "apply", "reason", "changed", "words"),
    [
        ("false", "echo no disk >&2; false; true", "ScriptFailed", True, "apply exited with 1: no disk."),
        ("exit 4", "true", "CheckStillFails", True, "check then exited with 4"),
        ("kill -9 $$", "true", "ScriptFailed", False, "check was killed by signal 9"),
        ("if true", "true", "InvalidParam", False, "cannot parse check"),
        ("false", "true\nfi", "InvalidParam", False, "cannot parse apply"),
        ("#!\ntrue", "true", "InvalidParam", False, "names no program"),
        ("#!/usr/bin/env python3\npass", "true", "HostCommandMissing", False, "no python3 to run check"),
        ("false", "#!/bin/bash -u\n[[ $nothing ]]", "ScriptFailed", True, "nothing: unbound variable"),
    ],
)
def test_a_failure_is_a_change_once_apply_has_started(script, check, apply, reason, changed, words):
    result = script(check=check, apply=apply)
    assert result.outcome == (reason, changed)
    assert words in result.message


def test_awkward_text_reaches_the_interpreter_exactly(systemd_host, script):
    for name, text in json.loads((tools.REPOSITORY / "tests/data/awkward-text.json").read_text()).items():
        apply = f'#!/bin/sh\nexec cp "$0" /root/{name}\n{text}'
        assert script(check=f"test -e /root/{name}", apply=apply).outcome == (None, True)
        assert (systemd_host.root / "root" / name).read_bytes() == apply.encode()


def test_a_root_without_proc_keeps_no_script(busybox_root):
    with inside.calling(inside.command(busybox_root)) as call:
        assert call("script", check="test -e /done", apply=": >/done").outcome == (None, True)
    assert not list(busybox_root.rglob(".keel-scratch-*"))


def test_the_role_hides_its_text_needs_no_executable_tmp_and_leaves_a_daemon_running(systemd_host):
    apply = "#!/bin/sh -e\n# {{ 1 + 1 }}\nsleep 600 &\necho $! >/root/daemon\n"
    apply += "cat /proc/$$/cmdline /proc/$$/environ $0 >/root/seen\n"
    command = support.ensure_command(
        "/host", resources.ROLES / "script", {"check": "test -e /root/seen", "apply": apply}
    )
    systemd_host.run("mount", "-t", "tmpfs", "-o", "noexec", "tmpfs", "/tmp")
    try:
        support.assert_succeeded(support.result_of(systemd_host.pod(*command)), changed=True)
    finally:
        systemd_host.run("umount", "--lazy", "/tmp")
    systemd_host.run("sh", "-ec", "kill $(cat /root/daemon)")
    assert (systemd_host.root / "root/seen").read_text().count("{{ 1 + 1 }}") == 1


SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: f"\ufeff{text}",
    "bom-crlf-no-last-newline": lambda text: "\ufeff" + text.replace("\n", "\r\n")[:-1],
    "cr": lambda text: text.replace("\n", "\r"),
}


@pytest.mark.parametrize("first_line", ["", "#!/bin/sh -e\n", "#!/usr/bin/env bash\n"])
@pytest.mark.parametrize("form", SAVED_AS)
def test_a_script_runs_as_it_reads_however_it_was_saved(systemd_host, script, form, first_line):
    check = first_line + "# it's there\ntest -e /root/ready\n"
    apply = first_line + "if true; then\n  cat \\\n  >/root/ready <<'END'\nit's\nEND\nfi\n"
    params = {"check": SAVED_AS[form](check), "apply": SAVED_AS[form](apply)}
    assert [script(**params).outcome for _ in "12"] == [(None, True), (None, False)]
    assert (systemd_host.root / "root/ready").read_bytes() == b"it's\n"
    (systemd_host.root / "root/ready").unlink()


@pytest.mark.parametrize(
    ("apply", "written"),
    [
        pytest.param("true\necho a >/root/out\r\ntrue\n", b"a\n", id="a-pasted-command"),
        pytest.param("if false; then\nexit 1\nfi\necho a >/root/out\r\n", b"a\n", id="after-an-early-exit"),
        pytest.param("printf 'a\r\n\r\n' >/root/out", b"a\r\n\r\n", id="in-quotes"),
        pytest.param('printf "a\rb" | tr -d "\r" >/root/out', b"ab", id="alone-in-quotes"),
        pytest.param("cat >/root/out <<END\nit's\r\nEND\ntrue\r\n", b"it's\r\n", id="in-a-here-document"),
        pytest.param("true\ncat >/root/out <<END\r\na\r\nEND\r\n", b"a\n", id="a-pasted-here-document"),
        pytest.param("true\necho 'a\r\nb' >/root/out\r\n", b"a\nb\n", id="pasted-lines-in-quotes"),
    ],
)
def test_in_a_script_with_lf_a_carriage_return_stays_only_where_it_is_data(systemd_host, script, apply, written):
    assert script(check="test -e /root/out", apply=apply).outcome == (None, True)
    assert (systemd_host.root / "root/out").read_bytes() == written
    (systemd_host.root / "root/out").unlink()


@pytest.mark.parametrize("form", SAVED_AS)
def test_so_do_a_revert_a_validate_command_and_a_health_check(busybox_root, form):
    saved = SAVED_AS[form]
    with inside.calling(inside.command(busybox_root)) as call:
        assert call("revert", script=saved("#!/bin/sh\ntouch /reverted\n")).outcome == (None, True)
    assert (busybox_root / "reverted").exists()
    assert validation.parse(saved("sh -c 'true\ntest -s %s'\n")) == ["sh", "-c", "true\ntest -s %s"]
    assert health.try_command(busybox_root, saved("true\ntest -e /reverted\n"), 60, bool) is None
    assert health.try_command(busybox_root, saved("true\ntest ! -e /reverted\n"), 60, bool)


def test_only_the_end_of_what_a_script_prints_is_kept_anywhere(script):
    flood = "yes | head -c 30000000; yes | head -c 30000000 >&2; stat -Lc %s /proc/$$/fd/[12] >&2; exit 1"
    failed = script(check="false", apply=flood)
    assert len(failed.output) < 16_000
    assert failed.output.endswith("y\n0\n0")  # Neither stream is a file that grows.


def test_a_daemon_may_go_on_printing_after_its_script_has_ended(systemd_host, script):
    daemon = "until [ -e /root/go ]; do sleep 0.05; done; head -c 999999 /dev/zero; echo >&2; touch /root/printed"
    assert script(check="test -e /root/up", apply=f"({daemon}) &\ntouch /root/up").outcome == (None, True)
    (systemd_host.root / "root/go").touch()
    wait.until((systemd_host.root / "root/printed").exists, "the daemon to print")
