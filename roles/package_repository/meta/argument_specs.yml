---
argument_specs:
  main:
    short_description: Add a repository to the host's package manager
    description:
      - It works with apt, dnf, yum, zypper, apk and pacman. A new or changed repository is refreshed at once, and the
        change is taken back if that fails. Signature checks are never switched off.
    options:
      repository_name:
        type: str
        required: true
        description: A name of letters, digits, dots, hyphens and underscores. For pacman it is the database's name, and
          for apk the key's, without `.rsa.pub`.
      url:
        type: str
        required: true
        description: The base URL, with http, https or file. The manager expands its own variables, such as `$basearch`
          or apt's `$(ARCH)`.
      key:
        type: str
        description: The text of the armored PGP public key, or for apk the PEM one. Without it, the repository must be
          signed by a key that the host already trusts. pacman takes none.
      suite:
        type: str
        description: For apt, a suite such as `stable`, or a flat repository's directory with a final `/`. Without it,
          the repository is flat. Other managers ignore it.
      components:
        type: list
        elements: str
        description: For apt, the suite's components, by default `main`. Other managers ignore them.
      state:
        type: str
        choices: [present, absent]
        default: present
        description: With `absent`, the repository and its key file are removed. Its packages stay installed.
