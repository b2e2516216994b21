---
argument_specs:
  main:
    short_description: Keep a directory's mode and owner
    description:
      - Its contents are never touched.
    options:
      path:
        type: str
        required: true
        description: An absolute path. A link passes only if its target is already right.
      mode:
        type: str
        description: Octal permissions, with any setgid or sticky bit. A new directory defaults to 0755.
      owner:
        type: str
        description: A user's name or number.
      group:
        type: str
        description: A group's name or number.
      state:
        type: str
        choices: [present, absent]
        description: >-
          `absent` removes only an empty directory.
