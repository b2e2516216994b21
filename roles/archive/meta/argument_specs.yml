---
argument_specs:
  main:
    short_description: Keep an archive from a URL unpacked in a directory
    description:
      - It is unpacked whole or not at all. A new version removes the old one's unchanged files, and other files stay.
    options:
      url:
        type: str
        required: true
        description: An http or https URL of a zip or tar (plain, gz, bz2 or xz).
      path:
        type: str
        required: true
        description: The directory to unpack into. It is made if missing.
      sha256:
        type: str
        description: The checksum of the download. Required unless `sha512` is given.
      sha512:
        type: str
        description: If both checksums are given, both must match.
      strip_components:
        type: int
        description: How many leading directories to drop from each name.
      owner:
        type: str
        description: A user's name or number, for all that Keel unpacks.
      group:
        type: str
        description: A group's name or number.
