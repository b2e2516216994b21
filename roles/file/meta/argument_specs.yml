---
argument_specs:
  main:
    short_description: Keep a file's content and mode
    description:
      - It is written only when its content differs.
    options:
      path:
        type: str
        required: true
        description: An absolute path. `~` and `$` are taken literally.
      content:
        type: str
        description: The whole content. Required unless `state` is `absent`.
      mode:
        type: str
        description: Octal permissions. Setuid, setgid and sticky bits are ignored. Without it, each write sets 0644, or
          0600 if the config reads a Secret.
      symlink:
        type: str
        choices: [follow, replace]
        description: What to do if the path is a link. Without it, a write fails.
      owner:
        type: str
        description: A user's name or number.
      group:
        type: str
        description: A group's name or number.
      validate:
        type: str
        description: A command that must accept the new file, `%s`, as in `sshd -t -f %s`.
      encoding:
        type: str
        choices: [base64]
        description: Decode `content` first, for a binary file.
      state:
        type: str
        choices: [present, absent]
        description: >-
          `absent` never removes a directory, and removes a link's target only with `follow`.
