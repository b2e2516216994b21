---
argument_specs:
  main:
    short_description: Keep a file system mounted, now and after a boot
    description:
      - It writes and enables a systemd mount unit. It never formats a disk, hides files, or unmounts what is in use.
    options:
      path:
        type: str
        required: true
        description: An empty or missing directory, with no link in its path.
      what:
        type: str
        description: A device, `UUID=`, `LABEL=`, `PARTUUID=`, `PARTLABEL=`, an image, `server:/share`, a directory to
          bind, `tmpfs`, `hugetlbfs` or `bpf`. Required unless `state` is `absent`.
      fstype:
        type: str
        description: The file system's type, if `what` does not tell.
      options:
        type: str
        description: As in fstab, such as `noatime,nodev` or `bind`.
      state:
        type: str
        choices: [present, absent]
        default: present
        description: >-
          `absent` unmounts it and removes the unit. The directory stays.
