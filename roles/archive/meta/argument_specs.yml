---
argument_specs:
  main:
    short_description: Keep an archive from a URL unpacked in a directory
    description:
      - It is unpacked whole or not at all, and no request is made while its files match. A new version removes the
        old one's files. Other files in the directory stay.
    options:
      url:
        type: str
        required: true
        description: An http or https URL of a zip or tar archive (plain, gz, bz2 or xz). A `user:password@` in it is
          sent to that server alone, and never shown.
      path:
        type: str
        required: true
        description: The absolute path of the directory to unpack into. It is made if it is missing.
      sha256:
        type: str
        description: The archive's checksum. Required unless `sha512` is given.
      sha512:
        type: str
        description: The same, for a publisher that lists SHA-512. If both are given, both must match.
      strip_components:
        type: int
        description: How many leading directories to drop from each name, as tar does. Without it, none.
      owner:
        type: str
        description: The name or number of a user of the host, for the files and for the directories that Keel makes.
          The archive's own owners are ignored.
      group:
        type: str
        description: The name or number of a group of the host, for the same.
