---
argument_specs:
  main:
    short_description: Keep a kernel module loaded, unloaded or blocked
    description:
      - It uses the host's modprobe, and persists the state in `/etc/modules-load.d` and `/etc/modprobe.d`. A loaded
        module is never reloaded. An initramfs that holds the module is rebuilt when its options or its block change.
    options:
      module:
        type: list
        elements: str
        required: true
        description: A module's own name, not an alias, or a list of them. `-` and `_` are alike.
      options:
        type: str
        description: Words of the form `name=value`, separated by spaces or lines. A loaded module gets those that the
          kernel lets change; another that differs needs a reboot. For one module only.
      state:
        type: str
        choices: [present, absent, blocked]
        description: With `absent` it is unloaded, but may be loaded again on demand. With `blocked` it may not, and
          one that is in use needs a reboot.
