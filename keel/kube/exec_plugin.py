"""Run a kubeconfig's credential plugin."""

import base64
import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from typing import IO, Any, Literal, TextIO

import pydantic
from pydantic import Field

from keel.kube import errors
from keel.kube.kubeconfig import Cluster, Exec

_CLUSTER_EXTENSION = "client.authentication.k8s.io/exec"
_QUOTED_BYTES = 200


class Status(pydantic.BaseModel):
    """What a plugin gives: a token, a client certificate, or both."""

    model_config = pydantic.ConfigDict(defer_build=True)

    token: str | None = None
    certificate: str | None = Field(None, alias="clientCertificateData")
    key: str | None = Field(None, alias="clientKeyData")
    expires_at: pydantic.AwareDatetime | None = Field(None, alias="expirationTimestamp")


class _Answer(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(defer_build=True)

    api_version: str = Field(alias="apiVersion")
    kind: Literal["ExecCredential"]
    status: Status


def run(plugin: Exec, cluster: Cluster, *, may_prompt: bool, timeout: float) -> Status:
    """Return the plugin's credentials. At a terminal it may take as long as a login does, and elsewhere `timeout`.

    Raises:
        ValueError: With a phrase that quotes no credential.
    """
    interactive = may_prompt and plugin.interactive_mode != "Never" and _is_terminal(sys.stdin)
    if plugin.interactive_mode == "Always" and not interactive:
        raise ValueError("its credential plugin has interactiveMode: Always, and standard input is not a terminal")
    spec: dict[str, Any] = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _describe(cluster)
    request = json.dumps({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}, default=str)
    environment = os.environ | {each.name: each.value for each in plugin.env} | {"KUBERNETES_EXEC_INFO": request}
    attended = interactive or (may_prompt and _is_terminal(sys.stderr))
    # Not a pipe, which a program that the plugin leaves running would hold open.
    with tempfile.TemporaryFile() as said:
        try:
            process = subprocess.Popen(
                [plugin.command, *plugin.args],
                env=environment,
                stdin=None if interactive else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=None if attended else said,
                start_new_session=not attended,
            )
        except OSError as error:
            fault = f"its credential plugin {plugin.command} cannot be run ({error.strerror}). {plugin.install_hint}"
            raise ValueError(fault) from None
        return _read(plugin, _wait(process, said, None if attended else timeout))


def _is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()


def _describe(cluster: Cluster) -> dict[str, Any]:
    same = {"server", "tls_server_name", "insecure_skip_tls_verify", "proxy_url", "disable_compression"}
    described = cluster.model_dump(include=same, by_alias=True, exclude_defaults=True)
    if authority := cluster.read_authority():
        described["certificate-authority-data"] = base64.b64encode(authority).decode()
    described["config"] = next((each.extension for each in cluster.extensions if each.name == _CLUSTER_EXTENSION), None)
    return described


def _wait(process: subprocess.Popen[bytes], said: IO[bytes], timeout: float | None) -> bytes:
    with process:
        try:
            output, _ = process.communicate(timeout=timeout)
        except BaseException as error:
            if timeout is not None:  # It has a session of its own, which not even Ctrl-C reaches.
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            if not isinstance(error, subprocess.TimeoutExpired):
                raise
            fault = f"gave no answer in {timeout:g} s{_quote(said)}. Log in at a terminal first"
            raise ValueError(f"its credential plugin {fault}") from None
    if process.returncode:
        raise ValueError(f"its credential plugin failed with exit code {process.returncode}{_quote(said)}")
    return output


def _quote(said: IO[bytes]) -> str:
    said.seek(max(0, said.seek(0, os.SEEK_END) - _QUOTED_BYTES))
    return f" ({errors.brief(end.decode(errors='replace'))})" if (end := said.read()) else ""


def _read(plugin: Exec, output: bytes) -> Status:
    try:
        answer = _Answer.model_validate_json(output)
    except pydantic.ValidationError:
        raise ValueError("its credential plugin printed something that is not an ExecCredential") from None
    status = answer.status
    if answer.api_version != plugin.api_version:
        raise ValueError(f"its credential plugin speaks {answer.api_version}, and exec.apiVersion says otherwise")
    if bool(status.certificate) != bool(status.key) or not (status.token or status.key):
        raise ValueError("its credential plugin must give a token, or a certificate with its key")
    return status
