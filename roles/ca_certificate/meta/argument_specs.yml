---
argument_specs:
  main:
    short_description: Trust a certificate authority
    description:
      - It adds the certificates to the distribution's anchors, refreshes the trust store and checks the resulting
        bundle.
    options:
      certificate_name:
        type: str
        required: true
        description: A name for the files.
      content:
        type: str
        required: true
        description: One or more PEM certificates, which replace those of this name.
      state:
        type: str
        choices: [present, absent]
        default: present
        description: With `absent`, this name's files are removed.
