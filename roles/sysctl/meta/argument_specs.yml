---
argument_specs:
  main:
    short_description: Keep kernel parameters, live and after a boot
    description:
      - Each value is set and read back, and only then persisted in `/etc/sysctl.d`.
    options:
      settings:
        type: str
        required: true
        description: Lines of `key = value`, as in `sysctl.d`. With a leading `-`, the key may be missing or refused.
      state:
        type: str
        choices: [present, absent]
        description: >-
          `absent` removes the file. The live values stay until the next boot.
