---
argument_specs:
  main:
    short_description: Keep some values in a YAML, JSON or TOML file that others own
    description:
      - Maps merge, and lists and other values replace. A file that already holds the values is not written. Otherwise
        its comments, key order, indentation, line endings, mode and owner stay.
      - A YAML file that holds JSON stays JSON, as kubelet needs. Values that YAML's readers disagree on, such as `no`
        and `0644`, cannot go into it.
    options:
      path:
        type: str
        required: true
        description: The file's absolute path on the host. Links are followed.
      content:
        type: str
        required: true
        description: A fragment in the file's format, with a map at the top. A key that is later dropped from it stays
          in the file.
      format:
        type: str
        choices: [yaml, json, toml]
        description: Needed unless the path ends in `.yaml`, `.yml`, `.json` or `.toml`.
      choose_by:
        type: str
        description: A top-level key of the file, such as containerd's `version`. `content` then holds several
          fragments, each below a line such as `--- 3 4` with the values that it is for. Any other value is an error.
      validate:
        type: str
        description: A command that must accept the merged file, `%s`, before it replaces the old, as in
          `dockerd --validate --config-file %s`. It runs on the host with no shell, and not in check mode.
      create:
        type: bool
        description: Whether a missing file counts as empty. Without it, a missing file is an error.
      mode:
        type: str
        description: Octal permissions, as in "0644". By default they stay; a new file gets 0644, or 0600 if the config
          uses a Secret.
      state:
        type: str
        choices: [present, absent]
        description: With `absent`, the fragment's keys are removed whatever their values, and so are the maps that
          this leaves empty.
