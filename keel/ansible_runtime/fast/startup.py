"""Turn the playbook server's fast path on, and check it."""

from keel.ansible_runtime.fast import caches, inline, modules_by_name, rehearsal


def install() -> None:
    """Raise if this Ansible lacks something that the fast path relies on. The process is then of no use."""
    for each in (caches, inline, modules_by_name):
        each.install()
    rehearsal.run()
