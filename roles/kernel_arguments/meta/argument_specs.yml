---
argument_specs:
  main:
    short_description: Keep arguments on the kernel's command line, or off it
    description:
      - It needs the GRUB of Debian or Ubuntu, and a `disruption` of `RebootIfNeeded` or `Reboot`.
    options:
      present:
        type: list
        elements: str
        description: Arguments, in order. Other values of their names are removed, so list every `console=` that you
          want.
      absent:
        type: list
        elements: str
        description: Arguments to remove. A bare name stands for any value.
      trial:
        type: bool
        default: true
        description: Whether a node that does not come back healthy returns to its old arguments.
