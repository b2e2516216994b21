---
argument_specs:
  main:
    short_description: Keep a systemd unit's file or a drop-in
    description:
      - The file goes in `/etc/systemd/system`. If systemd cannot load it, the old one is put back. A running unit
        restarts only if `spec.services` names it.
    options:
      unit:
        type: str
        required: true
        description: The unit's name with its suffix, as in `backup.timer` or `backup@.service`.
      content:
        type: str
        description: The file's whole text. Required unless `state` is `absent`.
      dropin:
        type: str
        description: With it, the file is `UNIT.d/DROPIN.conf`.
      enabled:
        type: bool
        description: Whether it starts at boot. Without it, that stays as it is.
      active:
        type: bool
        description: Whether it runs now. Without it, that stays as it is.
      state:
        type: str
        choices: [present, absent]
        default: present
        description: >-
          `absent` removes the file. A whole unit is first stopped and disabled.
