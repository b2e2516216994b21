"""The built-in types: each is a role, and the module or package of its name here, with `ensure` and `revert`.

This code runs only inside Ansible modules, which enter the host. keel.ansible_runtime.adapter says how they call it.
"""
