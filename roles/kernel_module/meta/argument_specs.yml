---
argument_specs:
  main:
    short_description: Keep a kernel module loaded, unloaded or blocked
    description:
      - The state persists in `/etc/modules-load.d` and `/etc/modprobe.d`. A loaded module is never reloaded.
    options:
      module:
        type: list
        elements: str
        required: true
        description: The modules' own names, not aliases.
      options:
        type: str
        description: Words of the form `name=value`, for one module only.
      state:
        type: str
        choices: [present, absent, blocked]
        description: >-
          `absent` unloads it, and `blocked` also keeps it from loading on demand.
