"""Ansible's setup, without what it would tell of the agent's Python."""

import importlib
import json
import os
import sys
from pathlib import Path
from typing import Any

from ansible.module_utils import basic
from ansible.module_utils.facts.system import platform, python

from keel.ansible_runtime import host_python

DOCUMENTATION = """
module: setup
short_description: Gather facts about the host, and none about the agent
description: Keel's connection runs this in place of ansible.builtin.setup, whose options it takes.
"""

_DESCRIBE = (
    "import importlib.util, json, sys; has_ssl = bool(importlib.util.find_spec('_ssl')); "
    "print(json.dumps([sys.executable, sys.implementation.name, list(sys.version_info), has_ssl]))"
)
_VERSION_PARTS = ("major", "minor", "micro", "releaselevel", "serial")


def _hosts_python(module: Any) -> dict[str, Any]:
    if os.path.exists(sys.executable):  # The launcher has made it the host's.
        status, output, _ = module.run_command([sys.executable, "-IB", "-c", _DESCRIBE])
        if status == 0:
            executable, kind, version, has_ssl = json.loads(output)
            facts = {"executable": executable, "type": kind, "version_info": version, "has_sslcontext": has_ssl}
            return facts | {"version": dict(zip(_VERSION_PARTS, version, strict=True))}
    # Roles name packages and directories by the version, which ansible-playbook would take from the release's python3.
    # The rest is undefined, so that a template which needs it fails.
    version = host_python.version_of_release(Path("/"))
    return {"version": dict(zip(_VERSION_PARTS, version, strict=False)), "version_info": list(version)}


def _tolerate_missing_programs() -> None:
    """Collectors cope with a command that fails, but one that is not there would end the module."""
    run_command = basic.AnsibleModule.run_command

    def run_if_present(module: Any, *arguments: Any, **keywords: Any) -> Any:
        try:
            return run_command(module, *arguments, **{**keywords, "handle_exceptions": False})
        except OSError as error:
            return 127, "", str(error)

    basic.AnsibleModule.run_command = run_if_present


def _describe_the_hosts_python() -> None:
    collect_platform = platform.PlatformFactCollector.collect

    def platform_facts(self: Any, module: Any = None, collected_facts: Any = None) -> dict[str, Any]:
        version = ".".join(map(str, _hosts_python(module)["version_info"][:3]))
        return {**collect_platform(self, module, collected_facts), "python_version": version}

    def python_facts(self: Any, module: Any = None, collected_facts: Any = None) -> dict[str, Any]:
        return {"python": _hosts_python(module)}

    platform.PlatformFactCollector.collect = platform_facts
    python.PythonFactCollector.collect = python_facts


def main() -> None:
    _tolerate_missing_programs()
    _describe_the_hosts_python()
    importlib.import_module("ansible.modules.setup").main()  # From the agent's files: a payload holds one module.


if __name__ == "__main__":
    main()
