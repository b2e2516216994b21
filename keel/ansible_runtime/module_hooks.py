"""What a stock or third-party module needs in order to behave the same on every host and every Python."""

import contextlib
import functools
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from keel.ansible_runtime import host_libraries, host_python
from keel.host import scratch


@contextlib.contextmanager
def installed(private: scratch.OnDemand, source: bytes | None, wanted_python: str) -> Iterator[None]:
    """Inside the host, around one module. `private` gets its `tmpdir`, and its `source` if it came packed."""
    stock = construct, move, tmpdir = AnsibleModule.__init__, AnsibleModule.atomic_move, AnsibleModule.tmpdir
    public, own_python = tempfile.tempdir, sys.executable
    python = host_python.find(Path("/"), wanted_python)
    sys.executable = python or host_python.USUAL  # Modules start it, and name it in their messages.
    if source is not None:
        host_libraries.Watch(source, python, private.path()).install()
        tempfile.tempdir = private.path()

    @functools.wraps(construct)
    def construct_and_adjust(module: Any, *arguments: Any, **keywords: Any) -> None:
        tempfile.tempdir = public  # The code is unpacked. What a module such as `tempfile` makes there is to stay.
        construct(module, *arguments, **keywords)
        module._remote_tmp, module._keep_remote_files = None if source is None else private.path(), True
        if "ansible.module_utils.urls" in sys.modules:
            _make_requests_as_curl()

    def tmpdir_in_private(module: Any) -> Any:
        module._remote_tmp = module._remote_tmp or private.path()
        return tmpdir.fget(module)

    AnsibleModule.__init__, AnsibleModule.atomic_move = construct_and_adjust, _keeping_attributes(move)
    AnsibleModule.tmpdir = property(tmpdir_in_private)
    try:
        yield
    finally:
        private.remove()
        AnsibleModule.__init__, AnsibleModule.atomic_move, AnsibleModule.tmpdir = stock
        sys.executable = own_python


def _keeping_attributes(move: Callable[..., None]) -> Callable[..., None]:
    """Make the move start beside the file. Between two mounts, Ansible's drops its ACL and extended attributes."""

    @functools.wraps(move)
    def move_from_beside(module: Any, src: Any, dest: Any, *arguments: Any, **keywords: Any) -> None:
        directory = Path(os.path.abspath(os.fsdecode(dest))).parent
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(OSError):  # Ansible's own move then meets the fault, and words it.
                if set(os.listxattr(dest)) - {"security.selinux"}:  # It sets the label itself.
                    descriptor, beside = tempfile.mkstemp(prefix=".ansible_tmp", dir=directory)
                    os.close(descriptor)
                    stack.callback(Path(beside).unlink, missing_ok=True)
                    src = shutil.move(os.fsdecode(src), beside)
            move(module, src, dest, *arguments, **keywords)

    return move_from_beside


@functools.cache
def _make_requests_as_curl() -> None:
    """Give `get_url`, `uri` and the like curl's rules for proxies and TLS. Others are spared these imports."""
    import ssl
    from urllib import request

    from keel.host import outbound

    bypass, create, load = request.proxy_bypass, ssl.create_default_context, ssl.SSLContext.load_default_certs

    def load_the_hosts_too(context: ssl.SSLContext, *arguments: Any, **keywords: Any) -> None:
        """Load the host's bundle. OpenSSL's defaults are paths of the agent's image, which other distributions lack."""
        load(context, *arguments, **keywords)
        if bundle := next(filter(os.path.isfile, outbound.BUNDLES), None):
            with contextlib.suppress(ssl.SSLError):  # This also runs for a request that needs no TLS.
                context.load_verify_locations(bundle)

    client: Any = request
    tls: Any = ssl
    client.proxy_bypass = lambda server: outbound.skips_proxy(server) or bypass(server)
    tls.create_default_context = lambda *arguments, **keywords: outbound.verify_as_curl(create(*arguments, **keywords))
    tls.SSLContext.load_default_certs = load_the_hosts_too
