---
argument_specs:
  main:
    short_description: Keep a file that comes from a URL
    description:
      - The download is checked before it replaces anything, and no request is made while the file matches.
    options:
      url:
        type: str
        required: true
        description: An http or https URL. A `user:password@` in it is sent to that server alone, and never shown.
      path:
        type: str
        required: true
        description: The file's absolute path on the host. Missing parents are made. It must not be a link.
      sha256:
        type: str
        description: The checksum of what the URL gives. With `archive_member`, that is the archive. Required unless
          `sha512` is given.
      sha512:
        type: str
        description: The same, for a publisher that lists SHA-512. If both are given, both must match.
      archive_member:
        type: str
        description: The one regular file to take from a zip or tar archive (plain, gz, bz2 or xz), as in bin/tool.
      mode:
        type: str
        description: Octal permissions, as in "0755". Without it, a file keeps its own, and a new one gets 0644, or
          0600 if the config reads a Secret.
      owner:
        type: str
        description: The name or number of a user of the host. Without it, a replaced file keeps its owner.
      group:
        type: str
        description: The name or number of a group of the host. Without it, a replaced file keeps its group.
