"""Ansible's apt, dnf and apt_repository modules, done with the host's commands in place of its Python bindings."""
