"""Bundles of Ansible roles: building, pushing, fetching and keeping them. What speaks HTTP is imported on use."""
