---
argument_specs:
  main:
    short_description: Keep some values in a YAML, JSON or TOML file that others own
    description:
      - Maps merge, and other values replace. The file keeps its comments, key order and indentation.
    options:
      path:
        type: str
        required: true
        description: The file's absolute path. Links are followed.
      content:
        type: str
        required: true
        description: A map in the file's format. A key that you later drop stays in the file.
      format:
        type: str
        choices: [yaml, json, toml]
        description: Needed unless the path's suffix tells.
      choose_by:
        type: str
        description: A top-level key of the file. `content` then has several fragments, each below a line such as `--- 3
          4` that lists that key's values.
      validate:
        type: str
        description: A command that must accept the new file, `%s`.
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
          `absent` removes the fragment's keys whatever their values, and any map left empty.
