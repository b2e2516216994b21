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
        description: An http or https URL, optionally with `user:password@`.
      path:
        type: str
        required: true
        description: The file's absolute path. It must not be a link.
      sha256:
        type: str
        description: The checksum of the download. Required unless `sha512` is given.
      sha512:
        type: str
        description: If both checksums are given, both must match.
      archive_member:
        type: str
        description: The one file to take from a zip or tar (plain, gz, bz2 or xz). The checksum is the archive's.
      mode:
        type: str
        description: Octal permissions. Without it, an existing file keeps its own.
      owner:
        type: str
        description: A user's name or number.
      group:
        type: str
        description: A group's name or number.
