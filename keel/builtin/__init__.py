"""The built-in types. This code runs only inside Ansible modules."""
