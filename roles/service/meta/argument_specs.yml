---
argument_specs:
  main:
    short_description: Keep a systemd unit started or stopped, enabled or masked
    description:
      - A service that dies within two seconds of its start fails the run. A running unit is never restarted.
    options:
      unit:
        type: str
        required: true
        description: The unit's name. Without a suffix it is a service.
      state:
        type: str
        choices: [started, stopped]
        description: The default is `started`, or `stopped` for a masked unit.
      enabled:
        type: bool
        description: Whether it starts at boot. Without it, that stays as it is.
      masked:
        type: bool
        description: Whether it is barred from starting. Without it, that stays as it is.
