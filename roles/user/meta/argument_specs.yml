---
argument_specs:
  main:
    short_description: Keep an account, its groups and its SSH keys
    description:
      - The host's own `useradd`, `usermod` and `userdel` make the changes. A new account has no password, and can log in
        only with a key. Keel never removes a home, and never changes a UID.
    options:
      user_name:
        type: str
        required: true
        description: The account's name. A new account's primary group has the same name.
      uid:
        type: int
        description: The UID of a new account. The run fails if it is taken, or if the account has another.
      system:
        type: bool
        default: false
        description: Whether a new account is a service's. It gets a low UID, and without keys no shell and no home.
      user_groups:
        type: list
        elements: str
        aliases: [groups] # Ansible has a variable of that name.
        description: Or `groups`. Existing groups to add the account to, one a line. It stays in its other groups.
      shell:
        type: str
        description: The login shell, which must exist. Without it, a new account gets the host's default.
      home:
        type: str
        description: The home directory, which is created if it is new. Files in an earlier home are not moved.
      authorized_keys:
        type: list
        elements: str
        description: Public keys, one a line, with any of sshd's options. They are kept in a marked block of
          `~/.ssh/authorized_keys`.
      exclusive:
        type: bool
        default: false
        description: Whether every other key in that file is removed, even another config's. It needs at least one key.
      state:
        type: str
        choices: [present, absent]
        default: present
        description: With `absent`, the account is removed and its home stays. Root and system accounts are refused.
