---
argument_specs:
  main:
    short_description: Add a repository to the host's package manager
    description:
      - A new or changed repository is refreshed at once, and taken back if that fails. Signature checks are never
        switched off.
    options:
      repository_name:
        type: str
        required: true
        description: A name for the files. For pacman it is the database's, and for apk the key's without `.rsa.pub`.
      url:
        type: str
        required: true
        description: An http, https or file URL. The manager expands its variables, such as `$basearch` or `$(ARCH)`.
      key:
        type: str
        description: The armored PGP public key, or PEM for apk. Without it, the host must already trust the signer.
          pacman takes none.
      suite:
        type: str
        description: For apt, a suite, or a flat repository's directory with a final `/`. Without it, the repository is
          flat.
      components:
        type: list
        elements: str
        description: For apt, by default `main`.
      state:
        type: str
        choices: [present, absent]
        default: present
        description: >-
          `absent` removes the repository and its key file, and leaves its packages.
