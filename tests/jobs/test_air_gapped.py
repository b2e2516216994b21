"""The ten jobs and the KeelConfig of examples/air-gapped, all as shipped."""

import pytest
import yaml

from tests.bed import kernel, supply, tools
from tests.jobs import jobs, test_on_a_host
from tests.redirects import redirected

EXAMPLE = tools.REPOSITORY / "examples/air-gapped"
MIRROR, ORIGINALS = "mirror.example.com", ["downloads.example.com", "packages.example.com"]


def site(**values):
    secrets = list(yaml.safe_load_all((EXAMPLE / "secrets.yaml").read_text()))
    for secret in secrets:
        secret["stringData"] = {key: values.get(key, text) for key, text in secret["stringData"].items()}
    return f"{yaml.safe_dump_all(secrets)}---\n{(EXAMPLE / 'keelconfig.yaml').read_text()}"


@pytest.mark.slow
def test_one_keelconfig_takes_the_ten_jobs_to_the_mirror(node):
    # The node is built with its distribution's mirror. Every name leads to one server, which sees who is asked for.
    node.offer_iscsi()
    node.write("/etc/hosts", f"127.0.0.1 localhost {' '.join([MIRROR, *ORIGINALS])}\n")
    node.write("/var/lib/kubelet/config.yaml", test_on_a_host.KUBELET_CONFIG)
    node.undo_containerd_jobs()
    node.host.run("systemctl", "start", "ssh")
    kernel.put(node.kernel, kernel.HUGE_PAGES, "[always] madvise never\n")
    ca, facts = node.authority.certificate.read_text(), jobs.facts(workload="search")

    with supply.signing() as signer, supply.serving({}, node.host, node.authority, 443, [MIRROR, *ORIGINALS]) as server:
        server.files = supply.apt_repository(signer, "vendor-agent", prefix="/vendor/deb")
        server.files["/downloads/crun-1.21-linux-amd64"] = jobs.CRUN
        server.login = supply.basic("nodes", redirected.PASSWORD)
        connected = jobs.sources(certificate=ca, key=node.signer.key)
        air_gapped = f"{connected}---\n{site(password=redirected.PASSWORD, key=signer.key, **{'ca.crt': ca})}"

        with supply.serving({"/healthz": b"ok"}, node.host, port=10248):  # For kubelet's stand-in.
            results = node.apply(air_gapped, "--diff", "-f", jobs.DIRECTORY, facts=facts)
        assert [each for each in results.values() if each["result"] == "error"] == []
        assert [name for name, each in results.items() if each["result"] == "skipped"] == []
        assert "hunter2" not in repr(results)
        assert {headers["Host"] for _, headers in server.requests} == {MIRROR}
        test_on_a_host.assert_crun_is_a_runtime(node)
        assert node.path("/usr/share/vendor-agent/version").read_text() == "1.0\n"

        # Without the KeelConfig, the server does see the original names.
        server.requests.clear()
        node.path("/usr/local/bin/crun").unlink()
        node.apply(f"{connected}---\n{jobs.text(7)}---\n{jobs.text(10)}", facts=facts)
        assert {headers["Host"] for _, headers in server.requests} >= set(ORIGINALS)
