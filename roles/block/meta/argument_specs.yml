---
argument_specs:
  main:
    short_description: Keep a marked block of lines in a file that others own
    description:
      - A missing block is added at the end or above `before`, between two marker lines.
      - The file is replaced atomically, and keeps its other bytes, its line endings, its mode and its owner.
    options:
      path:
        type: str
        required: true
        description: An absolute path on the host. Links are followed, inside the host's root.
      content:
        type: str
        required: true
        description: The lines between the markers. It may be empty.
      marker:
        type: str
        description: >-
          The block's name, by default the config's. The marker lines are `# BEGIN keel NAME` and
          `# END keel NAME`. For other comments give the whole line, with `{mark}` for BEGIN and END.
      before:
        type: str
        description: A Python regular expression. A missing block is added just above its first match, and one that is
          below that match moves there. If nothing matches, the whole file counts.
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
        description: Whether the file holds the block. For `absent`, a missing file is no error.
