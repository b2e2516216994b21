# Its argument spec has an option that is no variable name, which Ansible accepts.
- ansible.builtin.debug: {msg: mine}
