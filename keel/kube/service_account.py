"""The credentials that Kubernetes gives a pod. The Kubernetes client can read them too, but takes 10 MiB to import."""

import contextlib
import os
from pathlib import Path

from keel.kube.kubeconfig import Cluster, Context, User

TOKEN = Path("/var/run/secrets/kubernetes.io/serviceaccount/token")
AUTHORITY = TOKEN.with_name("ca.crt")


def load() -> Context:
    """Return the pod's cluster and user, or raise ValueError or OSError with a phrase that quotes no credential."""
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT")
    if not host or not port:
        raise ValueError("KUBERNETES_SERVICE_HOST or KUBERNETES_SERVICE_PORT is not set")
    for path in (TOKEN, AUTHORITY):
        if not path.is_file() or not path.read_bytes():
            raise ValueError(f"{path} is missing or empty")
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = Cluster.model_validate({"server": server, "certificate-authority": str(AUTHORITY)})
    return Context("", cluster, User.model_validate({"tokenFile": str(TOKEN)}), "")


def namespace() -> str:
    """Return the pod's namespace, or `default` if it is not given."""
    with contextlib.suppress(OSError):
        return TOKEN.with_name("namespace").read_text().strip() or "default"
    return "default"
