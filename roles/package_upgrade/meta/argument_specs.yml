---
argument_specs:
  main:
    short_description: Upgrade the host's packages on a drained node, and reboot if they need it
    description:
      - It uses apt, dnf or zypper, and needs a `disruption` of `Drain` or more. Held packages, Kubernetes and container
        runtimes are left alone.
    options:
      upgrade:
        type: str
        choices: [security, all, none]
        default: security
        description: Which updates to install. `none` only asks for the reboots that the host needs.
      exclude:
        type: list
        elements: str
        description: Names or globs of packages to neither upgrade nor install.
      trial:
        type: bool
        description: Whether a new kernel gets a trial boot. By default it does, if Keel may reboot.
