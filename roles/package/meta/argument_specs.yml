---
argument_specs:
  main:
    short_description: Keep packages installed, pinned, held or absent
    description:
      - It uses the host's own package manager. It upgrades a package only if a version says so, and removes no other
        package.
    options:
      package_name:
        type: list
        elements: str
        required: true
        description: Exact names, such as `curl`, `libc6:i386` or `kubelet=1.34.3`. All change in one transaction.
      version:
        type: str
        description: The version to upgrade or downgrade to, for one name only.
      hold:
        type: bool
        description: Whether the packages are held. Without it, a change to a held package is refused.
      state:
        type: str
        choices: [present, absent]
        default: present
        description: Removal keeps configuration files.
