import functools
from pathlib import Path
from typing import Any

from ansible.module_utils import urls
from ansible.module_utils.basic import AnsibleModule

from keel.ansible_runtime import adapter, package_result, stock_arguments
from keel.builtin import package
from keel.builtin.package import detect, model
from keel.builtin.package.apt import Apt
from keel.builtin.package.dnf import Dnf, Dnf5
from keel.builtin.package.stock import apt, apt_options, apt_repository, dnf, dnf_options, task
from keel.builtin.shared.report import Report
from keel.errors import KeelError

DOCUMENTATION = {
    "module": "stock_package",
    "short_description": "Run a task of Ansible's package, apt, dnf, dnf5 or apt_repository module",
    "description": ["Keel's connection sends those tasks here. It needs no Python bindings on the host."],
    "options": {
        "module": {"description": "The stock module's short name.", "required": True},
        "arguments": {"description": "The task's arguments.", "type": "dict", "default": {}},
    },
}


def main() -> None:
    module = adapter.parse(AnsibleModule, DOCUMENTATION)
    name, arguments = module.params["module"], module.params["arguments"]
    try:
        manager = detect.manager_of(Path("/"), stock_arguments.manager_named(name, arguments))
        if name == "apt_repository":
            _change_sources(module, stock_arguments.parse(apt_repository.RepositoryTask, name, arguments))
        outcome: model.PackageResult
        fetch, check = functools.partial(urls.fetch_file, module), module.check_mode
        if manager is Apt:
            outcome = apt.ensure(stock_arguments.parse(apt_options.AptTask, name, arguments), fetch, check=check)
        elif issubclass(manager, Dnf) and manager in (Dnf, Dnf5):  # yum 3 and tdnf have other commands.
            given = stock_arguments.parse(dnf_options.DnfTask, name, arguments)
            module.params["validate_certs"] = given.validate_certs  # That is where fetch_file looks.
            outcome = dnf.ensure(manager, given, fetch, check=check)
        else:
            plain = stock_arguments.parse(task.Task, name, arguments)
            outcome = package.ensure(stock_arguments.plain_request(plain, name, check=check))
    except KeelError as error:
        outcome = model.PackageResult(error=error)
    own = (outcome.summary, outcome.keys) if isinstance(outcome, task.TaskResult) else ("", {})
    package_result.end(module, outcome, *own)


def _change_sources(module: Any, given: apt_repository.RepositoryTask) -> None:
    report = Report(check=module.check_mode)
    try:
        files = apt_repository.ensure(report, given)
    except KeelError as error:
        module.fail_json(msg=error.message, keel_reason=error.reason, changed=report.changed)
    diff = {"prepared": report.diff if module._diff else ""}
    module.exit_json(changed=report.changed, diff=diff, repo=given.repo, state=given.state or "present", **files)


if __name__ == "__main__":
    main()
