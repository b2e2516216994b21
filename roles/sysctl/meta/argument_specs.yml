---
argument_specs:
  main:
    short_description: Keep kernel parameters, live and after a boot
    description:
      - Each value is set and read back, and only then persisted in a file of this config's own in `/etc/sysctl.d`. No
        other key is written or reloaded.
    options:
      settings:
        type: str
        required: true
        description: Lines of `key = value`, with dots or slashes in the key. Blank lines and comments are skipped. As in
          `sysctl.d`, `-key = value` may be missing or refused, a `*` matches each key that no file names, and `-key`
          alone keeps a `*` off that key.
      state:
        type: str
        choices: [present, absent]
        description: With `absent` the file is removed, and the live values stay until the next boot.
