"""A real etcd and kube-apiserver, with RBAC and service-account signing. Needs no root."""

import base64
import contextlib
import functools
import http.client
import json
import ssl

from tests.bed import commands, pki, ports, tools, wait
from tests.bed.janitor import Janitor

CRDS = tools.REPOSITORY / "deploy" / "crds"
KEEL = "/apis/keel.tlspu.io/v1"
SERVICE_RANGE, SERVICE_ADDRESS = "10.96.0.0/24", "10.96.0.1"


class RequestError(Exception):
    def __init__(self, request, status, body):
        super().__init__(f"{request}: {status} {body}")
        self.status = status
        self.body = body


@contextlib.contextmanager
def running(address="127.0.0.1", controllers=False, api_server_flags=()):
    """Yield a ControlPlane. Only with `controllers` does it schedule pods, collect garbage or make service accounts."""
    with (
        Janitor() as janitor,
        ports.reserve() as etcd_client,
        ports.reserve() as etcd_peer,
        ports.reserve(address) as api,
    ):
        plane = ControlPlane(janitor, *api.getsockname())
        plane.start_etcd(etcd_client.getsockname()[1], etcd_peer.getsockname()[1])
        plane.start_api_server(api_server_flags)
        if controllers:
            plane.start_controllers()
        yield plane


def audit_flags(log, users, level="Metadata"):
    """Return the API server's flags for a line of JSON in `log` for each request of these users."""
    policy, rule = log.with_name("policy.json"), {"level": level, "users": users, "omitStages": ["RequestReceived"]}
    policy.write_text(json.dumps({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [rule]}))
    return [f"--audit-policy-file={policy}", f"--audit-log-path={log}", "--audit-log-maxsize=2000"]


class ControlPlane:
    def __init__(self, janitor, address, port):
        self.directory = janitor.directory()
        self.address, self.port = address, port
        self.server = f"https://{address}:{port}"
        self.authority = pki.Authority(self.directory)
        self.ca_file = self.authority.certificate
        self.kubeconfig = self.user_kubeconfig("admin", ["system:masters"])
        self._janitor = janitor
        self._admin = self.authority.client("admin", ["system:masters"])
        self._signing_key = self.authority.client("service-accounts").key
        self._tls = ssl.create_default_context(cafile=self.ca_file)
        self._tls.load_cert_chain(*self._admin)
        self._daemons = {}
        self._api_server_flags = []
        self._resources = {}

    def start_etcd(self, client_port, peer_port):
        client, peer = f"http://127.0.0.1:{client_port}", f"http://127.0.0.1:{peer_port}"
        self._start(
            "etcd",
            f"--data-dir={self.directory / 'etcd'}",
            "--unsafe-no-fsync",
            "--heartbeat-interval=10",
            "--election-timeout=100",
            f"--listen-client-urls={client}",
            f"--advertise-client-urls={client}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        )
        self._api_server_flags.append(f"--etcd-servers={client}")
        # Streamed lists wait for watch progress, which etcd 3.4 before 3.4.31 cannot report.
        if "etcd Version: 3.4." in commands.run(tools.find("etcd"), "--version").stdout:
            self._api_server_flags.append("--feature-gates=WatchList=false")

    def start_api_server(self, flags):
        serving = self.authority.server(
            {self.address, "127.0.0.1", SERVICE_ADDRESS}, ["localhost", "kubernetes.default.svc"]
        )
        self._api_server_flags += [
            f"--bind-address={self.address}",
            f"--advertise-address={self.address}",
            f"--secure-port={self.port}",
            "--endpoint-reconciler-type=none",
            f"--service-cluster-ip-range={SERVICE_RANGE}",
            f"--tls-cert-file={serving.certificate}",
            f"--tls-private-key-file={serving.key}",
            f"--client-ca-file={self.ca_file}",
            "--authorization-mode=Node,RBAC",
            "--enable-admission-plugins=NodeRestriction",
            "--allow-privileged",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self._signing_key}",
            f"--service-account-signing-key-file={self._signing_key}",
            f"--kubelet-client-certificate={self._admin.certificate}",
            f"--kubelet-client-key={self._admin.key}",
            "--kubelet-preferred-address-types=InternalIP",
            *flags,
        ]
        self._serve()

    def start_controllers(self, names=("*",), scheduler=True):
        """`names` are kube-controller-manager's, and must include serviceaccount."""
        common = [f"--kubeconfig={self.kubeconfig}", "--secure-port=0", "--leader-elect=false"]
        if scheduler:
            self._start("kube-scheduler", *common)
        self._start(
            "kube-controller-manager",
            *common,
            f"--controllers={','.join(names)}",
            f"--root-ca-file={self.ca_file}",
            f"--service-account-private-key-file={self._signing_key}",
            f"--flex-volume-plugin-dir={self.directory / 'flexvolume'}",
        )
        self._wait_for("/api/v1/namespaces/default/serviceaccounts/default")

    def restart_api_server(self):
        """Kill the API server, and return when another answers at the same address with the same data."""
        self._daemons["kube-apiserver"].kill()
        self._serve()

    def install_crds(self):
        self.kubectl("apply", "--server-side", "--kustomize", CRDS)
        for crd in self.request("GET", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions")["items"]:
            plural = crd["spec"]["names"]["plural"]
            wait.until(lambda plural=plural: plural in self._discover(), f"{plural} to be served")

    def user_kubeconfig(self, name, groups=()):
        pair = self.authority.client(name, groups)
        cluster = {"server": self.server, "certificate-authority-data": _encoded(self.ca_file)}
        user = {"client-certificate-data": _encoded(pair.certificate), "client-key-data": _encoded(pair.key)}
        content = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "bed",
            "contexts": [{"name": "bed", "context": {"cluster": "bed", "user": "bed"}}],
            "clusters": [{"name": "bed", "cluster": cluster}],
            "users": [{"name": "bed", "user": user}],
        }
        path = pair.key.with_suffix(".kubeconfig")
        path.write_text(json.dumps(content, indent=2))
        return path

    def kubectl(self, *args, stdin=None, check=True):
        """Return standard output, and after it standard error if the command failed."""
        own = [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.directory / 'kubectl'}"]
        result = commands.run(tools.find("kubectl"), *own, *args, stdin=stdin, check=check)
        return result.stdout + (result.stderr if result.returncode else "")

    def apply(self, *objects):
        self.kubectl("apply", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))

    def request(self, method, path, body=None, content_type=None):
        """Return the admin's answer, decoded if it is JSON, or raise RequestError. A PATCH defaults to a merge."""
        content_type = content_type or ("application/merge-patch+json" if method == "PATCH" else "application/json")
        if isinstance(body, dict | list):
            body = json.dumps(body)
        if isinstance(body, str):
            body = body.encode()
        connection = http.client.HTTPSConnection(self.address, self.port, context=self._tls, timeout=60)
        with contextlib.closing(connection):
            connection.request(method, path, body, {"Content-Type": content_type})
            response = connection.getresponse()
            text = response.read().decode()
        answer = json.loads(text) if response.headers.get_content_type() == "application/json" else text
        if response.status >= 400:
            raise RequestError(f"{method} {path}", response.status, answer)
        return answer

    def get(self, kind, name, namespace=None):
        """Return one object. `kind` is any name that kubectl knows it by."""
        prefix, resource = self._resources.get(kind.lower()) or self._discover()[kind.lower()]
        scope = f"/namespaces/{namespace or 'default'}" if resource["namespaced"] else ""
        return self.request("GET", f"{prefix}{scope}/{resource['name']}/{name}")

    def create_node(self, name, labels=None, status=None):
        node = {"metadata": {"name": name, "labels": labels or {}}, "status": status or {}}
        return self.request("POST", "/api/v1/nodes", node)

    def create_namespace(self):
        return self.request("POST", "/api/v1/namespaces", {"metadata": {"generateName": "test-"}})["metadata"]["name"]

    def clear(self):
        """Delete every Node and all of Keel's objects, whatever their finalizers."""
        served = [each["name"] for each in self.request("GET", KEEL)["resources"] if "/" not in each["name"]]
        for prefix, plural in [("/api/v1", "nodes"), *((KEEL, each) for each in served)]:
            wait.until(functools.partial(self._delete_all, prefix, plural), f"the {plural} to go")

    def _delete_all(self, prefix, plural):
        """Return whether there were none."""
        try:
            found = [each["metadata"] for each in self.request("GET", f"{prefix}/{plural}")["items"]]
            collections = set()
            for each in found:
                scope = f"/namespaces/{each['namespace']}" if "namespace" in each else ""
                collections.add(url := f"{prefix}{scope}/{plural}")
                if each.get("finalizers"):
                    self.request("PATCH", f"{url}/{each['name']}", {"metadata": {"finalizers": None}})
            for url in collections:
                self.request("DELETE", url)
        except RequestError as error:
            if error.status != 429:  # As the API server answers while it fills its cache of a kind.
                raise
            return False
        return not found

    def _discover(self):
        groups = [f"/apis/{one['preferredVersion']['groupVersion']}" for one in self.request("GET", "/apis")["groups"]]
        for prefix in ["/api/v1", *groups]:
            # A new CRD's group is listed a moment before it is served.
            with contextlib.suppress(RequestError):
                for resource in self.request("GET", prefix)["resources"]:
                    if "/" not in resource["name"]:
                        for alias in (resource["name"], resource["kind"].lower(), *resource.get("shortNames", ())):
                            self._resources.setdefault(alias, (prefix, resource))
        return self._resources

    def _start(self, name, *flags):
        log = self.directory / f"{name}.log"
        self._daemons[name] = commands.Daemon([tools.find(name), *flags], log, self._janitor)

    def _serve(self):
        self._start("kube-apiserver", *self._api_server_flags)
        self._wait_for("/readyz")
        self._wait_for("/api/v1/namespaces/default")

    def _wait_for(self, path):
        def answers():
            for daemon in self._daemons.values():
                daemon.require_running()
            try:
                return self.request("GET", path)
            except (OSError, http.client.HTTPException, RequestError):
                return None

        wait.until(answers, f"the API server to answer {path}", timeout=180)


def _encoded(path):
    return base64.b64encode(path.read_bytes()).decode()
