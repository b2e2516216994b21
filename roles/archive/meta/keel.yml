---
version: 1
gather_facts: false
follows: [defaultPackageInterval, packageRedirects]
footprint:
  # It shares the directory with others, so it does not own it. The module saves the originals of its members.
  reads: ["{path}"]
  reads_with:
    owner: [/etc/passwd, /usr/lib/passwd, /usr/share/baselayout/passwd]
    group: [/etc/group, /usr/lib/group, /usr/share/baselayout/group]
  complete: true # The checksum fixes the members, whatever the server does.
params:
  sha256:
    required_unless: {sha512: .+}
    rules:
      - pattern: '[0-9a-fA-F]{64}'
        message: Give the 64 hexadecimal digits that sha256sum prints.
  sha512:
    rules:
      - pattern: '[0-9a-fA-F]{128}'
        message: Give the 128 hexadecimal digits that sha512sum prints.
  path:
    rules:
      - pattern: '/[^\x00]*'
        message: Use the absolute path of a directory, as in /opt/cni/bin.
  strip_components:
    rules:
      - pattern: '[0-9]{1,2}'
        message: Give a number from 0 to 99, as in "1".
  owner:
    rules:
      - pattern: '[^:\s\x00]*'
        message: Give one user's name or number. The group goes in group.
  group:
    rules:
      - pattern: '[^:\s\x00]*'
        message: Give one group's name or number.
# Unlike a rule, this does not quote the value, which may hold a password.
refuse:
  - when: {url: '(?!https?://(?!/)[!-~]+\Z).*'}
    message: is not an http or https URL. Percent-encode spaces and other special characters.
rollback:
  with_revert: true
