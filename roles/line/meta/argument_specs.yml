---
argument_specs:
  main:
    short_description: Keep one line in a file that others own
    description:
      - A missing line is added at the end. The rest of the file stays as it is.
    options:
      path:
        type: str
        required: true
        description: The file's absolute path. Links are followed.
      line:
        type: str
        required: true
        description: The whole line.
      match:
        type: str
        description: A Python regular expression. `line` replaces the first line that matches, and the others are
          removed.
      before:
        type: str
        description: A Python regular expression. The line is searched for and added above its first match, if any.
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
        description: >-
          `absent` removes the line, and all that `match` finds.
