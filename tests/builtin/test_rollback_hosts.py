"""A rollback returns units, sysctls, the trust store and repositories to the revision before."""

import pytest

from tests import samples
from tests.bed import host, needs, pki, supply
from tests.builtin import reverting

pytestmark = pytest.mark.slow

FAILING = {"onFailureStrategy": "rollback", "healthCheck": {"command": "false", "timeout": "1ms"}}
FORWARD, ON_LO = "net.ipv4.ip_forward", "net.ipv4.conf.lo.forwarding"
RETRIES = "net.ipv4.tcp_syn_retries"


@pytest.fixture(scope="module")
def node(debian_root):
    with needs.skip_if_missing():
        base = supply.root()
    with host.running(base, prepare=reverting.one_public_authority) as booted:
        yield booted


def unit(name, wanted_by, **params):
    content = f"{samples.KEEP_RUNNING}[Install]\nWantedBy={wanted_by}.target\n"
    return name, "systemd_unit", {"unit": f"{name}.service", "content": content, **params}


def output(node, script):
    return node.run("sh", "-c", script).stdout


def test_the_second_revision_goes_back_to_the_first(node, tmp_path):
    def bundle(size):
        return "".join(pki.Authority(tmp_path).certificate.read_text() for _ in range(size))

    def revision(number, *more, **spec):
        repository = {"repository_name": "vendor", "url": f"{servers[number].url}/apt", "suite": "stable"}
        return samples.with_steps(
            ("ca", "ca_certificate", {"certificate_name": "corp", "content": bundle(1 + number)}),
            ("secret-ca", "ca_certificate", {"certificate_name": "private", "content": "{{ .Values.pem }}"}),
            ("repository", "package_repository", repository | {"key": signer.key}),
            ("net", "sysctl", {"settings": f"net.ipv4.ip_default_ttl = 7{number}\n{FORWARD} = {number}"}),
            unit("moved", ("multi-user", "graphical")[number], enabled="true"),
            *more,
            valuesFrom=[{"name": "pem", "secretKeyRef": {"name": "s", "key": "pem"}}],
            **spec,
        )

    look = """
        sysctl net.ipv4.ip_default_ttl net.ipv4.conf; sha256sum /etc/ssl/certs/ca-certificates.crt
        find /etc/systemd/system /etc/ssl/certs /usr/local/share/ca-certificates ! -name '*.[0-9]' | sort
        readlink -m /etc/ssl/certs/*.[0-9] | sort -u
        apt-get indextargets --format '$(URI)'; systemctl is-active fresh brief; systemctl is-enabled brief
    """
    needs.tool("gpg")
    (node.root / "usr/lib/systemd/system/brief.service").write_text(unit("brief", "multi-user")[2]["content"])
    node.run("sh", "-ec", f"systemctl enable --runtime --now brief; sysctl {FORWARD}=0 {ON_LO}=1")
    with (
        supply.signing() as signer,
        supply.serving(files := supply.apt_repository(signer), node) as first,
        supply.serving(files, node) as second,
        reverting.passes_in(node) as keel,
    ):
        servers, secret = (first, second), {"pem": bundle(2)}
        assert (done := keel("apply", good := revision(0), secret=secret)).reason == "Changed", done.message
        before = output(node, look)
        more = (
            unit("fresh", "multi-user"),
            ("on", "service", {"unit": "fresh", "enabled": "true"}),
            ("off", "service", {"unit": "brief", "state": "stopped", "enabled": "false"}),
            ("lists", "script", {"check": "false", "apply": "rm /var/lib/apt/lists/*_*; false", "revert": ":"}),
        )
        done = keel("apply", revision(1, *more, **FAILING), secret={"pem": bundle(1)})
        assert (done.reason, done.rolled_back, "Step lists" in done.message) == ("ScriptFailed", True, True), (
            done.message
        )
        assert output(node, look) == before
        assert keel("apply", good, secret=secret).changes is False


@pytest.mark.parametrize("event", ["deadline", "reboot"])
def test_the_next_agent_finishes_what_the_host_has_begun(node, event):
    look = f"systemctl is-active new idle busy; find /etc/systemd/system | sort; sysctl {RETRIES}"
    for name in ("idle", "busy"):
        node.add_unit(name, unit(name, "multi-user")[2]["content"], start=False)
    node.run("sh", "-ec", "systemctl enable --now busy")
    before = output(node, look)
    config = samples.with_steps(
        unit("new", "multi-user", enabled="true", active="true"),
        unit("idle", "multi-user", enabled="true"),
        ("busy", "service", {"unit": "busy", "enabled": "false"}),
        ("net", "sysctl", {"settings": f"{RETRIES} = 3"}),
        ("die", "file", {"path": "/etc/last", "content": ""}),
        ("end", "script", {"check": "false", "apply": f"touch /{reverting.DIE}", "revert": ":"}),
        name=event,
        **FAILING,
    )
    with reverting.passes_in(node) as keel:
        assert keel("apply", config).reason == "Died"
    if event == "reboot":
        node.reboot()
    else:
        node.run("sh", "-ec", "sh /var/lib/keel/undo/*/undo.sh now")
    assert (output(node, look) != before, (node.root / "etc/last").exists()) == (True, False)
    with reverting.passes_in(node) as keel:
        keel("apply", samples.nodeconfig("other", params={"path": "/etc/other", "content": ""}))
    assert (output(node, look), list(node.root.glob("var/lib/keel/undo/*"))) == (before, [])


def test_a_sysctl_under_a_new_name_restarts_nothing_and_an_old_file_never_wins_unnoticed(node):
    def as_step(name, value):
        return samples.with_steps((name, "sysctl", {"settings": f"{key} = {value}"}), name="all", **common)

    key, common = "net.ipv4.tcp_fin_timeout", {"services": ["user"], "deletionPolicy": "Revert"}
    old = samples.nodeconfig("old", type="sysctl", params={"settings": f"{key} = 31"}, **common)
    node.add_unit("user", samples.KEEP_RUNNING)
    with reverting.passes_in(node) as keel:
        assert keel("apply", old).restarted == ["user.service"]
        started = node.invocation_id("user")
        assert keel("apply", as_step("net", 31)).reason == "Changed"
        done = keel("apply", as_step("net", 32))
        assert (done.reason, "remove /etc/sysctl.d/zz-keel-default_old.conf" in done.message) == ("Conflict", True)
        assert keel("revert", old, as_step("net", 31)).reason == "Reverted"
        assert keel("apply", as_step("renamed", 31)).reason == "Changed"
    assert (node.invocation_id("user"), output(node, f"sysctl -n {key}")) == (started, "31\n")
    assert output(node, f"grep -l {key} /etc/sysctl.d/*") == "/etc/sysctl.d/zz-keel-default_all-renamed.conf\n"
