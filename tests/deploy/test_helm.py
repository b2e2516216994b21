import base64
import ssl

import pytest

from tests import samples
from tests.bed import agents, commands, controlplane, needs, wait
from tests.deploy import support

pytestmark = pytest.mark.slow


def test_a_release_keeps_its_certificate_over_an_upgrade_and_its_nodeconfigs_after_an_uninstall(tmp_path):
    needs.control_plane()
    for name in ("helm", "openssl"):
        needs.tool(name)
    with controlplane.running() as plane:

        def helm(*args, values=None):
            support.helm(*args, f"--kubeconfig={plane.kubeconfig}", "--namespace=elsewhere", values=values)

        def may_watch(**where):
            user = "system:serviceaccount:elsewhere:keel-agent"
            return agents.is_allowed(plane, user, verb="watch", resource="configmaps", **where)

        helm("install", "keel", support.CHART, "--create-namespace")
        plane.kubectl("wait", "--for=condition=Established", "crd", "--all")
        plane.request("POST", support.nodeconfig_url("default"), samples.nodeconfig())
        assert may_watch()

        values = {"webhook": {"enabled": True}}
        helm("upgrade", "keel", support.CHART, values=values)
        made = plane.get("secret", "keel-webhook-tls", "elsewhere")["data"]
        helm("upgrade", "keel", support.CHART, values=values | {"agent": {"namespaces": ["default"]}})

        assert plane.get("secret", "keel-webhook-tls", "elsewhere")["data"] == made
        [webhook] = plane.get("validatingwebhookconfiguration", "keel")["webhooks"]
        authority, serving, key = (tmp_path / name for name in ("ca.crt", "tls.crt", "tls.key"))
        authority.write_bytes(base64.b64decode(webhook["clientConfig"]["caBundle"]))
        for path in (serving, key):
            path.write_bytes(base64.b64decode(made[path.name]))
        ssl.create_default_context(ssl.Purpose.CLIENT_AUTH).load_cert_chain(serving, key)
        name = "{name}.{namespace}.svc".format(**webhook["clientConfig"]["service"])
        commands.run("openssl", "verify", "-CAfile", authority, "-verify_hostname", name, serving)
        wait.until(lambda: may_watch(namespace="default") and not may_watch(), "the agent's rights to narrow")

        helm("uninstall", "keel")

        assert plane.request("GET", support.nodeconfig_url("default", "sample"))["spec"]["type"] == "file"
        assert "keel" not in plane.kubectl("get", "clusterroles,validatingwebhookconfigurations,daemonsets", "-A")
