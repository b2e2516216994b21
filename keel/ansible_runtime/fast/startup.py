"""Turn the playbook server's fast path on, and check it."""

from collections.abc import Callable

from keel.ansible_runtime.fast import loading, vault_on_demand


def install(load_plugins: Callable[[], None]) -> None:
    """Raise if this Ansible lacks something that the fast path relies on. The process is then of no use."""
    loading.install()
    vault_on_demand.install()
    load_plugins()
    from keel.ansible_runtime.fast import caches, inline, modules_by_name, objects, rehearsal  # These import plugins.

    for each in (caches, inline, modules_by_name, objects):
        each.install()
    rehearsal.run()
