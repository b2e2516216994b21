---
argument_specs:
  main:
    short_description: Keep arguments on the kernel's command line, or off it
    description:
      - It changes GRUB's settings on Debian and Ubuntu, and asks for a reboot until the running kernel agrees. It needs
        a `disruption` of `RebootIfNeeded` or `Reboot`.
    options:
      present:
        type: list
        elements: str
        description: Arguments, one a line. Their order and repeats are kept, and other values of their names go.
      absent:
        type: list
        elements: str
        description: Arguments, one a line. A bare name stands for any value.
      trial:
        type: bool
        default: true
        description: Whether the change is booted once, and the node falls back unless Keel commits it.
