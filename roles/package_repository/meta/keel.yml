---
version: 1
gather_facts: false
follows: [defaultPackageInterval, packageRedirects]
footprint:
  files_only: true
  # Not complete: a refresh may be pending, and each run compares the repository with the host's others.
  owns:
    - /etc/apt/sources.list.d/keel-{repository_name}.sources
    - /etc/apt/keyrings/keel-{repository_name}.asc
    - /etc/yum.repos.d/keel-{repository_name}.repo
    - /etc/zypp/repos.d/keel-{repository_name}.repo
    - /etc/pki/rpm-gpg/keel-{repository_name}.asc
    - /etc/apk/repositories.d/keel-{repository_name}.list
    - /etc/apk/keys/{repository_name}.rsa.pub
    - /etc/pacman.d/keel-{repository_name}.conf
    # For a redirect's credentials and settings.
    - /etc/apt/auth.conf.d/keel-{repository_name}.redirect.conf
    - /etc/apt/apt.conf.d/keel-{repository_name}.redirect.conf
    - /etc/zypp/credentials.d/keel-{repository_name}.redirect
    - /etc/ssl/keel-{repository_name}.redirect-ca.pem
    - /etc/ssl/keel-{repository_name}.redirect-client.pem
  edits: [/etc/pacman.conf]
  # Where a package may list the same repository again.
  reads: [/etc/apt/sources.list, /etc/apt/sources.list.d, /etc/yum.repos.d, /etc/zypp/repos.d]
params:
  repository_name:
    rules:
      - pattern: '[A-Za-z0-9][A-Za-z0-9_.-]{0,99}'
        message: Use up to 100 letters, digits, dots, hyphens and underscores, as in vendor.
  suite:
    rules:
      - pattern: '(\$\(ARCH\)|[A-Za-z0-9._+~/-])*'
        message: Give one suite, as in stable.
  components:
    rules:
      - pattern: '(\$\(ARCH\)|[A-Za-z0-9._+~/ -])+'
        message: Give plain words, as in main.
# Unlike a rule, these do not quote the value, which may hold a secret.
refuse:
  - when: {url: '(?!(https?://(?!/)|file:///)(\$\(ARCH\)|[A-Za-z0-9._~:/?@!$&*+=%{}\[\]-])+\Z).*'}
    message: is not one http, https or file URL. Percent-encode spaces and other special characters.
  - when: {key: '.*PRIVATE KEY.*'}
    message: holds a private key. Give only the public one, and treat that key as exposed.
  - when: {key: '(?!.*PRIVATE KEY)(?!\s*-----BEGIN (PGP )?PUBLIC KEY).+'}
    message: is not an armored public key. Give the key's text, not its URL or fingerprint.
rollback:
  with_revert: true
