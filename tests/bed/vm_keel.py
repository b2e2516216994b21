"""Keel's command line for the virtual machine: `python3 -m tests.bed.vm_keel agent ...`. It imports nothing more."""

from keel.cli import main
from keel.engine import environ


def poll_seldom():
    """Under emulation, Ansible's wait for a module would take half of the guest's one CPU from that module."""
    common = environ.common_environment
    environ.common_environment = lambda roles_paths: common(roles_paths) | {"ANSIBLE_INTERNAL_POLL_INTERVAL": "0.1"}


if __name__ == "__main__":
    poll_seldom()
    main.main()
