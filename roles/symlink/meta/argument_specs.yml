---
argument_specs:
  main:
    short_description: Keep a symbolic link
    description:
      - Another link is replaced atomically. A file or directory in the way fails the run, and stays.
    options:
      path:
        type: str
        required: true
        description: The link's own absolute path on the host. Missing parents are made with mode 0755.
      target:
        type: str
        description: What the link leads to, absolute or relative to its directory. It need not exist. Required unless
          `state` is `absent`.
      state:
        type: str
        choices: [present, absent]
        description: Whether the link exists. `absent` removes it wherever it leads, and never its target.
