---
argument_specs:
  main:
    short_description: Upgrade the host's packages on a drained node, and reboot if they need it
    description:
      - It uses the host's own apt, dnf or zypper, and needs a `disruption` of `Drain` or more. Nothing is removed. Held
        packages, kubelet, kubeadm, kubectl and container runtimes are left alone.
    options:
      upgrade:
        type: str
        choices: [security, all, none]
        default: security
        description: Which updates are installed. With `none`, it only asks for the reboots that the host needs.
      exclude:
        type: list
        elements: str
        description: Names or globs of packages that are neither upgraded nor installed, as in `nvidia-*`.
      trial:
        type: bool
        description: Whether a new kernel gets a trial boot, which falls back to the running one. By default it does,
          if `disruption` is `RebootIfNeeded` or `Reboot`.
