---
argument_specs:
  main:
    short_description: Keep a symbolic link
    description:
      - Another link is replaced atomically. A file or directory in the way fails the run.
    options:
      path:
        type: str
        required: true
        description: The link's absolute path.
      target:
        type: str
        description: Where it leads, which need not exist. Required unless `state` is `absent`.
      state:
        type: str
        choices: [present, absent]
        description: >-
          `absent` removes the link, and never its target.
