---
argument_specs:
  main:
    short_description: Keep packages installed, pinned, held or absent
    description:
      - It uses the host's own apt, dnf, yum, zypper, apk or pacman. An installed package is never upgraded unless
        a version says so, and no other package is ever removed.
    options:
      package_name:
        type: list
        elements: str
        required: true
        description: One exact name, or a list. An architecture may follow, as in `libc6:i386`, and a version, as in
          `kubelet=1.34.3`. All change in one transaction.
      version:
        type: str
        description: The version to upgrade or downgrade to, for one name only. The epoch and the release are optional.
      hold:
        type: bool
        description: Whether the host's package manager holds the packages at their versions. Without it, holds stay
          as they are, and a change to a held package is refused.
      state:
        type: str
        choices: [present, absent]
        default: present
        description: Whether the packages are installed. Removal keeps their configuration files.
