---
argument_specs:
  main:
    short_description: Keep an account, its groups and its SSH keys
    description:
      - It needs the host's `useradd`, `usermod` and `userdel`. A new account has no password. Keel never removes a home
        or changes a UID.
    options:
      user_name:
        type: str
        required: true
        description: The account's name, and a new account's primary group.
      uid:
        type: int
        description: The run fails if it is taken, or the account has another.
      system:
        type: bool
        default: false
        description: Whether a new account gets a low UID and, without keys, no shell or home.
      user_groups:
        type: list
        elements: str
        aliases: [groups] # Ansible has a variable of that name.
        description: Existing groups to join. The account stays in its others.
      shell:
        type: str
        description: The login shell, which must exist.
      home:
        type: str
        description: A new home is created, and no files are moved.
      authorized_keys:
        type: list
        elements: str
        description: Public keys with any of sshd's options, kept in a marked block of `~/.ssh/authorized_keys`.
      exclusive:
        type: bool
        default: false
        description: Whether all other keys in that file are removed, even another config's.
      state:
        type: str
        choices: [present, absent]
        default: present
        description: >-
          `absent` refuses root and system accounts.
