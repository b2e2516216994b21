---
argument_specs:
  main:
    short_description: Keep a marked block of lines in a file that others own
    description:
      - A missing block is added at the end. The rest of the file stays as it is.
    options:
      path:
        type: str
        required: true
        description: The file's absolute path. Links are followed.
      content:
        type: str
        required: true
        description: The lines between the markers.
      marker:
        type: str
        description: >-
          The NAME in `# BEGIN keel NAME`, by default the config's. Or a whole line, with `{mark}` for BEGIN and END.
      before:
        type: str
        description: A Python regular expression. The block is kept above its first match, if any.
      validate:
        type: str
        description: A command that must accept the new file, `%s`, as in `sshd -t -f %s`.
      create:
        type: bool
        description: Whether to make a missing file, which is otherwise an error.
      mode:
        type: str
        description: Octal permissions. Without it, an existing file keeps its own.
      state:
        type: str
        choices: [present, absent]
        description: Whether the file holds the block.
