---
argument_specs:
  main:
    short_description: Keep a directory's mode and owner
    description:
      - What is in the directory is never touched. Missing parents are made with mode 0755.
    options:
      path:
        type: str
        required: true
        description: An absolute path on the host. A link passes only if it leads to a directory that is already right.
      mode:
        type: str
        description: Octal permissions with any setgid or sticky bit, as in "0750" or "1777". Without it, a directory
          keeps its own, and a new one gets 0755.
      owner:
        type: str
        description: The name or number of a user of the host. Without it, a directory keeps its owner.
      group:
        type: str
        description: The name or number of a group of the host. Without it, a directory keeps its group.
      state:
        type: str
        choices: [present, absent]
        description: Whether the directory exists. `absent` removes only an empty one.
