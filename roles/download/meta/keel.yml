---
version: 1
gather_facts: false
follows: [defaultPackageInterval, packageRedirects]
footprint:
  files_only: true
  owns: ["{path}"]
  reads: [/etc/passwd, /etc/group]
  complete: true # The checksum fixes the content, whatever the server does.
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
      - pattern: '(?=/)[^\x00]*/(?!\.{0,2}\Z)[^/\x00]*'
        message: Use the absolute path of a file, as in /usr/local/bin/tool.
  archive_member:
    rules:
      - pattern: '(?!/|(.*/)?\.\.(/|\Z)).*'
        message: That points outside the archive. Give a relative path with no "..".
  mode:
    rules:
      - pattern: '(0o|0)?[0-7]{1,4}'
        message: Use octal digits, 0 to 7, as in "0755".
# Unlike a rule, this does not quote the value, which may hold a password.
refuse:
  - when: {url: '(?!https?://(?!/)[!-~]+\Z).*'}
    message: is not an http or https URL. Percent-encode spaces and other special characters.
