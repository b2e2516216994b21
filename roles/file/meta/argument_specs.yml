---
argument_specs:
  main:
    short_description: Keep a file's content and mode
    description:
      - The file is written atomically, and only when its content differs. A replaced file keeps its owner, group and
        extended attributes. Missing parent directories are made with mode 0755.
    options:
      path:
        type: str
        required: true
        description: An absolute path on the host. Links and `..` are resolved inside the host's root; `~` and `$`
          are taken literally.
      content:
        type: str
        description: The whole content. It may be empty. Required unless `state` is `absent`.
      mode:
        type: str
        description: Octal permissions, as in "644", "0644" or "0o644". Setuid, setgid and sticky bits are ignored.
          Without it, a file whose content already matches keeps its permissions, and a written file gets 0644, or
          0600 if the config uses a Secret. If that changes its mode, or a write clears a special bit, Keel warns.
      symlink:
        type: str
        choices: [follow, replace]
        description: What to do when the path itself is a link and a write is needed. Without it, the run fails and
          names the link's target.
      owner:
        type: str
        description: A user's name in the host's `/etc/passwd`, or a number. Without it, a replaced file keeps its own.
      group:
        type: str
        description: A group's name in the host's `/etc/group`, or a number. Without it, a replaced file keeps its own.
      validate:
        type: str
        description: A command that must accept the new file before it replaces the old, as in `sshd -t -f %s`. It runs
          on the host with no shell, and `%s` is the new file. It does not run in check mode, or if the content stays.
      encoding:
        type: str
        choices: [base64]
        description: Decode `content` first, for a binary file. White space in it is ignored.
      state:
        type: str
        choices: [present, absent]
        description: Whether the file exists. `absent` removes a link itself, or with `symlink` set to `follow` its
          target, and never a directory.
