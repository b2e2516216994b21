---
argument_specs:
  main:
    short_description: Keep one line in a file that others own
    description:
      - A missing line is added at the end, or above `before`.
      - The file is replaced atomically, and keeps its other bytes, its line endings, its mode and its owner.
    options:
      path:
        type: str
        required: true
        description: An absolute path on the host. Links are followed, inside the host's root.
      line:
        type: str
        required: true
        description: The whole line, with no line break.
      match:
        type: str
        description: A Python regular expression, searched for in each line. `line` takes the place of the first that
          matches, and the others are removed. With `state` set to `absent`, all are removed.
      before:
        type: str
        description: A Python regular expression. Only the lines above its first match are searched, and a missing
          line is added just above that match. If nothing matches, the whole file counts.
      validate:
        type: str
        description: A command that must accept the new file before it replaces the old, as in `sshd -t -f %s`. It runs
          on the host with no shell, and `%s` is the new file. It does not run in check mode, or if the content stays.
      create:
        type: bool
        description: Whether to make the file if it is missing. Without it, that is an error.
      mode:
        type: str
        description: Octal permissions, as in "0644". Without it, the file keeps its own, and a new one gets 0644, or
          0600 if the config uses a Secret.
      state:
        type: str
        choices: [present, absent]
        description: Whether the file holds the line. For `absent`, a missing file is no error.
