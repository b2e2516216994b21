---
argument_specs:
  main:
    short_description: Keep a file system mounted, now and after a boot
    description:
      - It writes and enables a systemd mount unit, which starts before the kubelet and the container runtime. A missing
        disk does not stop a boot. It never formats a disk, hides files, or unmounts what is in use.
    options:
      path:
        type: str
        required: true
        description: An absolute path with no symbolic link in it. The directory must be empty, and is made if it is missing.
      what:
        type: str
        description: A device, `UUID=`, `LABEL=`, `PARTUUID=` or `PARTLABEL=`, an image, `server:/share`, a directory to
          bind, or `tmpfs`, `hugetlbfs` or `bpf`. Required unless the state is `absent`.
      fstype:
        type: str
        description: The file system's type, as in xfs or nfs. Without it, `what` tells.
      options:
        type: str
        description: Options as in fstab, such as `noatime,nodev` or `bind`. A change is a remount. With
          `x-systemd.required-by=kubelet.service`, the kubelet does not start without the mount.
      state:
        type: str
        choices: [present, absent]
        default: present
        description: With `absent` it is unmounted, and its unit is removed. The directory stays.
