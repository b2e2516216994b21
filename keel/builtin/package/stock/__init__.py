"""Ansible's apt, dnf and apt_repository modules, done with the host's commands in place of its Python bindings.

apt returns cache_updated, cache_update_time and, if apt-get ran, stdout and stderr. dnf returns results, rc, msg and
failures. clean and autoclean are a change only if they delete a download, and restart no service. name=version may
leave out the epoch and the release on every manager. apt_repository names a new file as Ansible does, enables a line
that is commented out, and puts the files back if the refresh fails. package_facts leaves origin empty.
"""
